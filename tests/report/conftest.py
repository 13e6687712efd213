import copy
import shutil

import numpy as np
import polars as pl
import pytest

from steepest.jobs.training import train

SCREENS = {"desktop": (1280, 800), "phone": (360, 740)}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
AWKWARD = [
    "<script>alert(1)</script>",
    '"><img src=//localhost/x.png>',
    "$\\frac{a$ {{ 7 * 7 }}",
    "顧客の区分 مرحبا 🙂",
    "W" * 150,
    "bell\x07\u202e",
]
# Whatever reaches beyond the screen, or beyond its own box
SPILLING = """() => [...document.querySelectorAll('body *:not(svg *), svg text')].filter(e => {
    const box = e.getBoundingClientRect();
    const cut = e.matches('td, th, p, h1, h3, pre, .track') && e.scrollWidth > e.clientWidth + 1;
    return cut || box.left < 0 || box.right > document.documentElement.clientWidth;
}).map(e => e.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("there is no chromium on PATH to show the report in")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield started
        started.close()


@pytest.fixture(params=SCREENS)
def check_page(request, browser, tmp_path):
    """Open a page, check that it loads nothing and fits the screen's width, and return it."""
    width, height = SCREENS[request.param]
    # Without the page's own policy, which would hide a request by blocking it
    context = browser.new_context(viewport={"width": width, "height": height}, bypass_csp=True)

    def check(html):
        path, page, events = tmp_path / "report.html", context.new_page(), []
        path.write_text(html, encoding="utf-8")
        page.on("request", lambda sent: events.append(sent.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        assert page.locator("script, img, a, iframe").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SPILLING) == []
        return page

    yield check
    context.close()


def _houses(r, n):
    area, fee = r.uniform(40, 200, n), r.uniform(5e3, 9e4, n).round()
    town = r.choice(["Ayr", "Bath", "Cork", "Deal"], n)
    base = (5e4 + 2e3 * area + r.normal(0, 1e4, n) * np.where(town == "Cork", 6, 1)).round()
    return {"area": area, "town": town, "base": base, "fee": fee, "price": base + fee}, "price", {}


def _fraud(r, n):
    x = r.normal(size=n)
    y = np.where(r.logistic(size=n) + 3 * x > 4, "fraud", "fine")
    return {"amount": x, "hour": r.integers(0, 24, n), "label": y}, "label", {"cost_ratio": 9}


def _awkward(r, n):
    y, kind = r.integers(0, len(AWKWARD), n), r.choice(AWKWARD, n)
    x = y + r.normal(0, 0.2, n) * np.where(kind == AWKWARD[1], 8, 1)
    target = AWKWARD[2] + AWKWARD[0]
    return {AWKWARD[3]: x, AWKWARD[4]: kind, target: np.array(AWKWARD)[y]}, target, {}


def _claims(r, n):
    age = r.uniform(18, 80, n)
    return {"age": age, "claims": r.poisson(np.exp(1 - age / 20))}, "claims", {"task": "count"}


def _codes(r, n):
    y = r.integers(0, 12, n)
    return {"x": y + r.normal(0, 0.4, n), "code": [f"code {k}" for k in y]}, "code", {}


def _noise(r, n):
    return {"x": r.normal(size=n), "y": 1.7e12 + r.normal(size=n)}, "y", {}


TABLES = {make.__name__[1:]: make for make in (_houses, _fraud, _awkward, _claims, _codes, _noise)}


@pytest.fixture(scope="session")
def report_of():
    """Give the report of `train` on a simulated table."""
    reports = {}

    def get(name):
        if name not in reports:
            table, target, options = TABLES[name](np.random.default_rng(0), 800)
            reports[name] = train(pl.DataFrame(table), target, model="linear", **options).report
        return copy.deepcopy(reports[name])

    return get


@pytest.fixture(params=TABLES)
def report(request, report_of):
    return report_of(request.param)

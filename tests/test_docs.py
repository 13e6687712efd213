"""The manual's code runs, its commands parse, its links lead somewhere, and api.md is current."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
import typer
from matplotlib import pyplot
from scipy.io import savemat

from docs import make_api
from steepest.cli.main import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMANDS = typer.main.get_command(app).commands


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))


def python_of(page):
    """The page's Python blocks, each on its own lines, so that a traceback points into the page."""
    text, code = text_of(page), ""
    for block in FENCE.finditer(text):
        if block[1] == "python":
            code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + block[2]
    return code


def command_lines_of(page):
    """The arguments of each `steepest` line in the page's blocks."""
    blocks = [body for language, body in FENCE.findall(text_of(page)) if language != "python"]
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("steepest ")]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def flags_of(command):
    flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
    return {flag for flag in flags if flag.startswith("--")}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def houses(n_rows, seed):
    random = np.random.default_rng(seed)
    area, garden = random.integers(40, 200, n_rows), random.choice(["yes", "no"], n_rows)
    price = 2000 * area + 30_000 * (garden == "yes") + random.normal(0, 20_000, n_rows)
    return pl.DataFrame({"area": area, "garden": garden, "price": price.round(-2)})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work in a folder with only the files that the pages take for the reader's own."""
    monkeypatch.chdir(tmp_path)
    for name in ("houses.csv", "sales.csv"):
        houses(80, 0).write_csv(name)
    houses(80, 0).write_excel("sales.xlsx", worksheet="2024")
    houses(30, 1).write_csv("later-sales.csv")
    houses(10, 2).drop("price").write_csv("new.csv")
    houses(10, 2).drop("price").write_excel("new.xlsx")
    random = np.random.default_rng(0)
    weights = {"Theta1": random.normal(size=(5, 17)), "Theta2": random.normal(size=(10, 6))}
    savemat("ex4weights.mat", weights)
    savemat("ex4data1.mat", {"X": random.random((50, 16)), "y": np.arange(50)[:, None] % 10 + 1})
    matplotlib.use("agg")
    yield tmp_path
    pyplot.close("all")


@each([page for page in PAGES if python_of(page)])
def test_the_python_runs(page, folder):
    exec(compile(python_of(page), page, "exec"), {"__name__": "example"})


@each([page for page in PAGES if command_lines_of(page)])
def test_the_command_lines_parse(page):
    for name, *arguments in command_lines_of(page):
        COMMANDS[name].make_context(name, arguments)


@each(PAGES)
def test_commands_named_in_prose_exist_and_have_their_flags(page):
    for name, rest in re.findall(r"`steepest ([a-z]+)([^`]*)`", prose_of(page)):
        assert set(re.findall(r"--[\w-]+", rest)) <= flags_of(COMMANDS[name])


def test_every_flag_is_in_the_manual():
    mentioned = set(re.findall(r"--[\w-]+", "".join(map(text_of, PAGES))))
    for command in COMMANDS.values():
        for option in command.params:
            flags = {flag for flag in option.opts + option.secondary_opts if flag.startswith("--")}
            assert not flags or flags & mentioned, f"{command.name} {flags}"


def test_the_readmes_commands_run(folder):
    for arguments in command_lines_of(README):
        main = [sys.executable, "-c", "from steepest.cli.main import main; main()"]
        subprocess.run([*main, *arguments], check=True)
    assert (folder / "houses-model" / "report.html").exists()
    assert pl.read_excel("priced.xlsx")["prediction"].to_numpy() == pytest.approx(
        houses(10, 2)["price"].to_numpy(), abs=80_000
    )


@each(PAGES)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    table = text_of(README).partition("## Docs")[2]
    names = [page.relative_to(ROOT).as_posix() for page in PAGES if page != README]
    assert [name for name in names if f"({name})" not in table] == []


def test_every_public_name_has_a_docstring():
    names = make_api.public_names()
    assert [name for name, thing in names.items() if not make_api.docstring(thing)] == []


def test_the_api_reference_is_current():
    assert text_of(make_api.PAGE) == make_api.render(), "Run python docs/make_api.py"

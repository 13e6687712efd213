from steepest.report.page import embed, render


def bottom(page, selector):
    return page.locator(selector).last.evaluate("e => e.getBoundingClientRect().bottom")


def test_the_page_loads_nothing_and_fits_the_screen(check_page, report):
    page = check_page(render(report))
    screen = page.viewport_size
    assert page.locator(".steps li").count() >= 2
    assert bottom(page, ".steps" if screen["width"] > 1000 else ".verdict") <= screen["height"]
    sizes = page.locator("svg text").evaluate_all(
        "all => all.map(e => parseFloat(getComputedStyle(e).fontSize) * e.getScreenCTM().a)"
    )
    assert 10 <= min(sizes) <= max(sizes) <= 15


def test_a_leak_is_named_above_the_result(check_page, report_of):
    page = check_page(render(report_of("houses")))
    assert "“base” and “fee” give the answer away" in page.locator(".leak").inner_text()
    assert bottom(page, ".leak") < bottom(page, ".result h2")


def test_users_text_is_shown_as_it_was_written(check_page, report_of):
    page = check_page(render(report_of("awkward")))
    assert page.title() == "Predicting “$\\frac{a$ {{ 7 * 7 }}<script>alert(1)</script>”"
    text = page.locator("body").inner_text()
    for written in ('"><img src=//localhost/x.png>', "顧客の区分 مرحبا 🙂", r"bell\x07\u202e"):
        assert written in text


def test_a_notebook_keeps_its_own_style(browser, report_of):
    page = browser.new_page()
    page.set_content(f"<p>A cell</p>{embed(report_of('houses'))}")
    assert page.frame_locator("iframe").locator("h1").inner_text() == "Predicting “price”"
    assert page.locator("p").evaluate("e => getComputedStyle(e).marginTop") == "16px"
    page.close()

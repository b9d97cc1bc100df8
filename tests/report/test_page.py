"""Every interaction with the page, in Chromium. Each test fails on a console error or a request."""

import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.names import SPECIAL_NAMES


@pytest.fixture(scope="module")
def loaded_page(report_directory):
    """Loading Plotly takes longer than most tests, so they share one page."""
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, problems = browser.new_page(offline=True), []
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.endswith("/index.html") or problems.append(request.url))
        page.goto((report_directory / "index.html").as_uri())
        assert page.locator("h2").inner_text() == "Summary"
        page.locator(".js-plotly-plot .point").first.wait_for()
        yield page, problems
        browser.close()


@pytest.fixture
def page(loaded_page):
    page, problems = loaded_page
    page.set_viewport_size({"width": 1400, "height": 1200})
    page.evaluate("""() => {
        for (const id of ["view", "metric"]) document.getElementById(id).selectedIndex = 0;
        document.getElementById("filter").value = "";
        history.replaceState(null, "", "#summary");
        showView();
    }""")
    yield page
    reported, problems[:] = list(problems), []
    assert reported == []


def open_section(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    expect(page.locator("h2")).to_have_text(title)


def list_methods(page):
    return page.locator("table").first.locator("tbody tr:visible td:first-child").all_inner_texts()


def open_msl_timeline(page):
    open_section(page, "Entities")
    page.locator("summary", has_text="MSL").click()
    group = page.locator("details", has=page.locator("summary", has_text="MSL"))
    group.locator(".timeline .scatterlayer .trace").first.wait_for(state="attached")
    return group


def get_visible_rows(plot):
    return plot.evaluate("plot => plot.layout.xaxis.range")


def test_summary_states_the_ranking_its_certainty_and_the_failures(page):
    best, certainty, chance, failures = page.locator(".headline strong").all_inner_texts()
    assert (best, certainty, chance, failures) == ("UAE †§", "No significant lead", "2 of 2 datasets", "1 of 49 cells")
    assert "out of memory" in page.locator("table").last.inner_text()
    assert "Gauss-D-K: Fc1 at top-k" in page.locator("summary").first.inner_text()
    assert "LSTM-AE (mean of its settings) †" in list_methods(page)
    assert "Fc1: The harmonic mean" in page.locator("#definition").inner_text()


def test_table_sorts_in_both_directions_with_chance_rows_last(page):
    ranked = list_methods(page)
    button = page.get_by_role("button", name="MSL").first
    button.click()
    assert list_methods(page) == ranked
    button.click()
    assert list_methods(page) == [*reversed(ranked[:6]), *ranked[6:]]
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("MSL")


def test_filter_hides_rows_and_persists_across_sections(page):
    page.get_by_label("Filter table rows").fill("lstm-ae")
    assert [name.split()[0] for name in list_methods(page)] == ["LSTM-AE", "chance:", "chance:"]
    open_section(page, "Differences")
    assert list_methods(page) == ["LSTM-AE (window=20) †", "LSTM-AE (window=10) †"]


def test_metric_and_threshold_switch_the_ranking(page):
    page.select_option("#metric", label="VUS-PR")
    assert list_methods(page)[0] == "LSTM-AE (mean of its settings)"
    assert page.locator("#definition").inner_text().startswith("VUS-PR: The area under")
    top_k_values = page.locator("tbody tr").first.inner_text()
    page.select_option("#view", label="auto, default protocol")
    assert "VUS-PR at auto" in page.locator("summary").first.inner_text()
    assert page.locator("tbody tr").first.inner_text() != top_k_values


def test_heatmap_opens_a_timeline_that_overlays_and_zooms(page):
    group = open_msl_timeline(page)
    plot = group.locator(".timeline")

    def select_square(row, column):
        box = group.locator(".heatmap .nsewdrag").bounding_box()
        page.mouse.click(box["x"] + box["width"] * (column + 0.5) / 6, box["y"] + box["height"] * (row + 0.5) / 7)

    def list_trace_names():
        return plot.evaluate("plot => plot.data.map((trace) => trace.name).filter((name) => name)")

    select_square(6, 1)
    expect(group.locator("[name=entity] option:checked")).to_have_text("M-2")
    expect(group.locator("[name=method] option:checked")).to_have_text("LSTM-AE (window=10) †")
    assert plot.locator(".annotation").all_text_contents() == [SPECIAL_NAMES[0], *SPECIAL_NAMES[2:], "Score"]
    group.get_by_label("Overlay").select_option(label="LSTM-AE (window=20) †")
    assert list_trace_names()[3:] == ["LSTM-AE (window=10) †", "threshold", "LSTM-AE (window=20) †", "threshold"]
    peaks = plot.evaluate("plot => [4, 7].map((index) => Math.max(...plot.data[index].y))")
    assert peaks == pytest.approx([11, 21], abs=0.15)
    assert plot.evaluate("plot => plot.data[0].x")[1:3] == pytest.approx([1000, 1200], abs=3)

    plot.scroll_into_view_if_needed()
    box = plot.locator(".nsewdrag").first.bounding_box()
    y = box["y"] + 0.7 * box["height"]
    page.mouse.move(box["x"] + box["width"] / 4, y)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, y, steps=3)
    page.mouse.up()
    assert get_visible_rows(plot) == pytest.approx([1000, 2000], abs=20)
    group.get_by_label("Logarithmic score").check()
    assert plot.evaluate("plot => plot.layout.yaxis3.type") == "log"
    assert get_visible_rows(plot) == pytest.approx([1000, 2000], abs=20)
    page.mouse.dblclick(box["x"] + box["width"] / 2, y, delay=30)
    page.wait_for_function("plot => plot.layout.xaxis.range[1] > 3900", arg=plot.element_handle())


def test_square_without_a_timeline_says_why(page):
    group = open_msl_timeline(page)
    group.get_by_label("Entity").select_option(label="it's 3")
    assert shlex.split(group.locator("code").inner_text())[-1] == "entity=it's 3"
    expect(group.locator(".timeline")).to_be_hidden()
    group.get_by_label("Method").select_option(label="UAE †§")
    expect(group).to_contain_text("UAE †§ is a published baseline")


def test_keyboard_navigates_sorts_switches_and_zooms(page):
    def press_tab_until(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"the Tab key does not reach {selector}")

    page.locator("header a").first.focus()
    press_tab_until("#metric")
    page.keyboard.press("ArrowDown")
    press_tab_until("th button")
    page.keyboard.press("Enter")
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Method")
    assert "VUS-PR" in page.locator("summary").first.inner_text()
    page.locator("header a").first.focus()
    press_tab_until("[href='#entities']")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("Entities")
    press_tab_until("details:not([open]) summary")
    page.keyboard.press("Enter")
    plot = page.locator(".timeline.js-plotly-plot")
    plot.wait_for()
    press_tab_until(".timeline")
    for key in "+", "+", "ArrowRight", "-":
        page.keyboard.press(key)
    assert get_visible_rows(plot) == [1250, 3250]


def test_every_section_fits_a_narrow_screen_shows_names_as_text_and_links_to_files(page, report_directory):
    page.set_viewport_size({"width": 375, "height": 700})
    assert all(any(name in method for method in list_methods(page)) for name in SPECIAL_NAMES)
    links, titles = set(), page.locator("nav a").all_inner_texts()
    for title in titles:
        open_section(page, title)
        page.wait_for_function("() => [...document.querySelectorAll('.panels > div')].every((plot) => plot.data)")
        page.wait_for_function("() => document.documentElement.scrollWidth === 375")  # Plotly resizes asynchronously
        assert page.locator("main img, main td:first-child b").count() == 0
        links.update(page.eval_on_selector_all(".files a", "links => links.map((link) => link.getAttribute('href'))"))
    assert {"Ablations", "Diagnosis", "Failed and missing"} < set(titles)
    assert len(links) > 30 and all((report_directory / link).is_file() for link in links)

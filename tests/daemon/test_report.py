"""The report, opened in Chromium."""

import shutil
import statistics
from datetime import date

import pytest
from playwright.sync_api import expect, sync_playwright

from chamberctl.daemon.alerts.rules import review
from chamberctl.daemon.export.selection import Selection
from chamberctl.daemon.report import cameras, pictures
from chamberctl.daemon.report.write import write_report
from support.chambers import chamberctl
from support.stored import (
    LABELS,
    POTS,
    add_black_photo,
    add_event,
    add_photo,
    add_sheet,
    date_of,
    healthy,
    stored_chamber,
)

ONE, TWO = LABELS
MARKUP = "</script><img src=x onerror=alert(1)><!--"
LAST = 5


def pot(tray, cell, day):
    """The second tray stands in a good spot, one plant dies and one is far too large."""
    if (tray, cell) == (ONE, "B2") and day >= 4:
        return "empty"
    traits = healthy(tray, cell, day + 8, probabilities={"Line-A": 0.8, "Line-B": 0.2})
    factor = 9 if (tray, cell) == (ONE, "A1") else 1.5 if tray == TWO else 1
    return traits | {"area_mm2": traits["area_mm2"] * factor}


@pytest.fixture(scope="module")
def chamber(tmp_path_factory):
    with stored_chamber(tmp_path_factory.mktemp("report")) as chamber:
        add_sheet(chamber, accession=lambda tray, cell: MARKUP if cell[0] == "D" else f"Line-{cell[0]}")
        add_event(chamber, ONE, "A1", 0, "excluded", MARKUP)
        for day in range(LAST + 1):
            add_photo(chamber, day, pot, source="simulator", pictures=True)
        review(chamber)
        write_report([chamber])
        yield chamber


@pytest.fixture(scope="module")
def browser():
    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or pytest.skip("Chromium is not installed")
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-gpu"]
        )
        yield browser
        browser.close()


@pytest.fixture
def open_report(browser):
    """Also checks that no page logs an error, shows a dialog or asks for anything but itself."""
    context = browser.new_context(offline=True)
    page, trouble = context.new_page(), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url[:99]))

    def load(path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield load
    context.close()
    assert trouble == []


def test_the_report_leads_from_an_alert_to_its_plant(chamber, open_report):
    page = open_report(chamber.folder / "report.html")
    expect(page.locator(".simulated")).to_contain_text("These plants are simulated")
    expect(page.locator("section").first).to_contain_text(f"{ONE} B2 (Line-B) is gone")
    page.click("#next")
    page.click("text=See the plant")
    expect(page.locator("#plant")).to_have_value(f"default/{ONE}/B2")
    leaves = pot(ONE, "B2", 3)["leaf_count"]
    expect(page.locator("#portrait-caption")).to_have_text(f"{date_of(3)}: {leaves} leaves counted")
    expect(page.locator("#portrait path")).to_have_count(leaves)
    expect(page.locator("#filmstrip canvas")).to_have_count(LAST + 1)
    expect(page.locator("#classes")).to_contain_text("Line-A80%")
    centre = "canvas => [...canvas.getContext('2d').getImageData(94, 94, 20, 20).data]"
    first, last = page.locator("#filmstrip canvas").first, page.locator("#filmstrip canvas").last
    for canvas in (first, last):
        expect(canvas).to_have_class("drawn")
    assert max(first.evaluate(centre)[1::4]) > 100 > max(last.evaluate(centre)[1::4])


def test_curves_and_the_heat_map_show_the_stored_values_without_excluded_plants(chamber, open_report):
    page = open_report(chamber.folder / "report.html")
    areas = [pot(tray, cell, LAST)["area_mm2"] for tray in LABELS for cell in POTS if cell[0] == "A"][1:]
    mean, deviation = statistics.mean(areas), statistics.stdev(areas)
    row = page.locator("#groups tr", has_text="Line-A").locator("td").all_inner_texts()
    assert row[1:3] == ["9", f"{mean:.3g} ± {deviation:.3g}"]
    drawn = page.evaluate(
        """() => {
            const chart = charts.get($("curve-left"));
            const index = chart.series.findIndex((series) => series.label === "Line-A");
            return chart.data.slice(index, index + 3).map((values) => values.at(-1));
        }"""
    )
    assert drawn == pytest.approx([mean, mean - deviation, mean + deviation], rel=1e-3)
    one, two = (text.split()[-1] for text in page.locator("#heat g > text[font-weight]").all_text_contents())
    assert int(one[:-1]) < -10 < 5 < int(two[:-1])
    page.select_option("#group", "tray")
    expect(page.locator("#groups input")).to_have_count(2)


def test_the_slider_shows_each_day_with_outlines_on_their_pots(chamber, open_report):
    page = open_report(chamber.folder / "report.html")
    page.locator("#day").fill("1")
    expect(page.locator("#day-name")).to_have_text(f"{date_of(1)} 12:00")
    boxes = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
    outlines, pots = (
        page.locator(f"#photo {what}").evaluate_all(boxes) for what in (".outline", ".pot rect")
    )
    assert len(outlines) == 2 * len(POTS)
    for inner, outer in zip(outlines, pots, strict=True):
        assert outer["left"] < inner["left"] < inner["right"] < outer["right"]
        assert outer["top"] < inner["top"] < inner["bottom"] < outer["bottom"]
    page.locator("#photo .pot", has_text=f"{TWO} · C4").click()
    expect(page.locator("#plant")).to_have_value(f"default/{TWO}/C4")


def test_names_stay_text_and_the_page_fits_a_phone(chamber, open_report):
    page = open_report(chamber.folder / "report.html", width=360)
    page.select_option("#plant", f"default/{ONE}/A1")
    expect(page.locator("#plant-notes")).to_contain_text(f"excluded ({MARKUP})")
    expect(page.locator("#groups")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_one_report_covers_several_cameras_and_experiments(chamber, tmp_path, open_report):
    with stored_chamber(tmp_path, "gc2") as other:
        other.insert("experiments", {"name": "later"})
        add_photo(other, 0, trays=[1, None], pictures=True)
        add_black_photo(other, 1)
        add_photo(other, 9, trays=[1], experiment="later", pictures=True)
    done = chamberctl("report", chamber.folder, tmp_path, "--output", tmp_path / "both.html")
    assert done.stdout == f"{tmp_path / 'both.html'}\n"
    page = open_report(tmp_path / "both.html")
    expect(page.locator("#attention")).to_contain_text(f"No usable photo was taken by gc2 on {date_of(1)}")
    expect(page.locator("#experiment")).to_have_value("later")
    expect(page.locator("#day-name")).to_contain_text(date_of(9))
    page.select_option("#experiment", "default")
    expect(page.locator("#plant option")).to_have_count(3 * len(POTS))
    page.select_option("#camera", label="gc2")
    expect(page.locator("#photo")).to_contain_text("2: unassigned")


@pytest.mark.parametrize("photo", [None, {"trays": []}, {"trays": [None]}, {"pot": lambda *_: "covered"}])
def test_a_chamber_with_nothing_to_show_still_gets_a_page(tmp_path, open_report, photo):
    with stored_chamber(tmp_path) as chamber:
        if photo:
            add_photo(chamber, 0, pictures=True, **{"trays": LABELS} | photo)
        page = open_report(write_report([chamber]))
    expect(page.locator("#attention")).to_contain_text("No alerts" if photo else "No photo has been analysed")
    assert page.locator(".simulated").count() == 0


def test_a_refresh_draws_only_new_photos_and_a_long_run_is_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(cameras, "MAX_PICTURES", 10)
    drawn = []
    draw = pictures._picture
    monkeypatch.setattr(pictures, "_picture", lambda *given: drawn.append(given[1]["day"]) or draw(*given))
    with stored_chamber(tmp_path) as chamber:
        for day in range(13):
            add_photo(chamber, day, trays=[ONE], pictures=True)
            if day == 11:
                write_report([chamber])
                drawn.clear()
        shown = write_report([chamber]).read_text().count('id="picture-')
        assert drawn == [date_of(12)]
        assert len(list((tmp_path / pictures.CACHE).iterdir())) == shown == 10
        last = date.fromisoformat(date_of(1))
        assert write_report([chamber], None, Selection(last=last)).read_text().count('id="picture-') == 2

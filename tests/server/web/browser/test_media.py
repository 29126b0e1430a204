import re

import pytest
from playwright.sync_api import expect

from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

SCRIPT = """
import os, sys, time
from polyaxon import tracking

for step in sys.argv[1:]:
    if not step.isdigit():
        while not os.path.exists(f"{tracking.get_outputs_path()}/{step}"):
            time.sleep(0.05)
        continue
    step = int(step)
    tracking.log_metrics(loss=step)
    tracking.log_image("<b>picture", [[0.5] * step], step, caption=f"<i>wide {step}")
    tracking.log_text("note", f"<b>at {step}", step)
    tracking.log_audio("sound", [0.0] * 800 * step, step, sample_rate=8000)
    tracking.log_histogram("spread", list(range(step)), step)
    tracking.log_table("rows", {"n": [100, step, 9]}, step)
"""


@pytest.fixture
def start(site, project):
    return lambda steps, **more: site.client.submit(project, polyaxonfile(f"python -c '{SCRIPT}' {steps}", **more))[
        "id"
    ]


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_the_slider_works_by_keyboard_and_follows_a_live_run_until_it_is_moved(site, page, start):
    pk = start("first 10 20 second 30 third 40")
    page.goto(f"/experiments/{pk}/media/")
    note, slider = card(page, "note").locator("pre"), page.get_by_role("slider", name="Step")
    expect(page.get_by_text("No media yet")).to_be_visible()

    (site.outputs(pk) / "first").touch()
    expect(note).to_have_text("<b>at 20")
    (site.outputs(pk) / "second").touch()
    expect(note).to_have_text("<b>at 30")
    card(page, "rows").get_by_role("button", name="n", exact=True).press("Enter")
    expect(card(page, "rows").locator("td")).to_have_text(["9", "30", "100"])

    slider.press("ArrowLeft")
    expect(note).to_have_text("<b>at 20")
    expect(card(page, "<b>picture").locator("img")).to_have_js_property("naturalWidth", 20)
    expect(card(page, "<b>picture")).to_contain_text("<i>wide 20")
    expect(card(page, "sound").locator("audio")).to_have_js_property("duration", 2)
    expect(card(page, "spread").locator(".bars span")).to_have_count(20)
    expect(card(page, "rows").locator("td")).to_have_text(["9", "20", "100"])

    (site.outputs(pk) / "third").touch()
    expect(slider).to_have_attribute("max", "3")
    expect(slider).to_be_focused()
    expect(page).to_have_url(re.compile("step=20"))
    page.reload()
    expect(note).to_have_text("<b>at 20")
    slider.press("End")
    expect(note).to_have_text("<b>at 40")


def test_one_slider_moves_all_runs_and_labels_an_earlier_step(site, page, start):
    matrix = {"matrix": {"steps": {"values": ["10 20 30", "20"]}}, "concurrency": 2}
    group = site.end_of(start("{{ steps }}", kind="group", hptuning=matrix))["id"]
    page.goto(f"/experiments/{group}/media/")
    labels, notes = card(page, "note").locator("figcaption > span"), card(page, "note").locator(".media-files")
    expect(labels).to_have_text(["step 20, the nearest before 30", "step 30"])  # the lowest loss is first

    page.get_by_role("link", name="Compare them").click()
    expect(page).to_have_url(re.compile("compare"))
    expect(notes).to_have_text(["<b>at 20", "<b>at 30"])
    page.get_by_role("slider", name="Step").press("ArrowLeft")
    expect(labels).to_have_text(["step 20", "step 20"])
    page.get_by_role("slider", name="Step").press("Home")
    expect(notes).to_have_text(["Nothing until step 20.", "<b>at 10"])


def test_a_csv_file_opens_as_a_table_that_sorts_and_turns_pages(site, page, start):
    pk = site.end_of(start("1"))["id"]
    (site.outputs(pk) / "a.csv").write_text("name;loss\n" + "".join(f"<b>{n};{n},5\n" for n in range(150)))
    page.goto(f"/experiments/{pk}/outputs/?path=a.csv")
    first, loss = page.locator("output-table td").first, page.get_by_role("button", name="loss")

    loss.press("Enter")
    expect(page.get_by_role("columnheader", name="loss")).to_have_attribute("aria-sort", "ascending")
    page.keyboard.press("Enter")
    expect(first).to_have_text("<b>149")
    page.get_by_role("button", name="Next").click()
    expect(first).to_have_text("<b>49")
    page.get_by_role("link", name="Text", exact=True).click()
    expect(page.locator("pre.text")).to_contain_text("name;loss")

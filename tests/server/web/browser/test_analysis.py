import json
import math
import re

import pytest
from playwright.sync_api import expect

from tests.rig.waiting import wait_until
from tests.server.web.browser.pointing import point_at
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

MARKUP = "<b>x</b><img src=x>"
SCORE = "python -c 'from polyaxon import tracking; tracking.log_metrics(loss={{ x }}, accuracy=1 - {{ x }} / 10)'"


@pytest.fixture
def tracked(site, project):
    """A run with no process, and a function that logs to it."""

    def begin():
        def log(*steps):
            records = ({"step": step, "metrics": metrics, "time": 1_750_000_000 + step} for step, metrics in steps)
            lines = "".join(json.dumps(record) + "\n" for record in records)
            site.client._request("POST", f"experiments/{pk}/tracking/", content=lines)

        pk = site.api("POST", f"projects/{project}/external-runs/", name="tracked")["id"]
        return pk, log

    return begin


def chart(page, name):
    return page.locator(f'.chart[data-metric="{name}"] .js-plotly-plot')


def drawn(plot):
    return plot.evaluate("plot => plot.data.map((trace) => [trace.mode, trace.x, trace.y])")


def until_drawn(plot, traces):
    wait_until(lambda: drawn(plot) == traces, f"the traces {traces}")


def drag(page, target, start, end):
    """Between two places, each given as shares of its width and height."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    for (across, down), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + box["width"] * across, box["y"] + box["height"] * down, steps=4)
        act()


def test_a_chart_has_gaps_and_lone_points_and_its_controls_are_in_the_url(page, tracked):
    pk, log = tracked()
    log(*enumerate({"loss": value, "other": 1} for value in (3, 6, math.nan, 0)))
    page.goto(f"/experiments/{pk}/charts/")
    loss = chart(page, "loss")
    assert drawn(loss) == [["lines", [0, 1, 2, 3], [3, 6, None, 0]], ["markers", [3], [0]]]

    page.get_by_label("Smoothing").fill("0.5")
    page.get_by_label("Log scale").check()
    page.get_by_role("button", name="Enlarge loss").click()
    page.reload()
    raw, smooth, _ = drawn(loss)
    assert raw[2] == [3, 6, None, None]
    assert smooth[2] == pytest.approx([3, 5, None, 15 / 7])
    expect(page.locator(".chart:visible h2")).to_have_text(["loss"])

    page.keyboard.press("Escape")
    expect(page.locator(".chart:visible h2")).to_have_text(["loss", "other"])
    page.get_by_label("Horizontal axis").select_option("relative")
    expect(loss.locator(".xtick text").first).to_contain_text(" s")


def test_noisy_rates_are_drawn_at_their_means_within_a_band_and_a_zoom_shows_single_points(page, tracked):
    runs = {rate: tracked() for rate in (0.2, 0.5, 0.8)}
    for rate, (_, log) in runs.items():
        log(*((step, {"success": int(step % 10 < rate * 10)}) for step in range(6000)))
    page.goto(f"/compare/?ids={','.join(str(pk) for pk, _ in runs.values())}&smoothing=0.9")
    success = chart(page, "success")
    bands, smoothed = drawn(success)[:3], drawn(success)[-3:]

    assert [set(y) for _, _, y in bands] == [{0, 1, None}] * 3
    assert [y[-1] for _, _, y in smoothed] == pytest.approx([0.2, 0.5, 0.8])

    page.get_by_label("Smoothing").fill("0")
    for axis in ("", "relative", "wall"):  # the last two must find their own way to the server's times
        page.get_by_label("Horizontal axis").select_option(axis)
        wait_until(lambda: len(drawn(success)) == 6 and len(drawn(success)[-1][1]) == 600, "the means alone")
        drag(page, success.locator(".nsewdrag"), (0.5, 0.5), (0.54, 0.5))
        wait_until(lambda: drawn(success)[-1][2].count(0) > 20, f"single points along {axis or 'step'}")


def test_a_run_that_starts_again_from_step_0_is_a_new_line(page, tracked):
    pk, log = tracked()
    log(*((step, {"loss": value}) for step, value in [(0, 9), (1, 8), (2, 7), (0, 5), (1, 4)]))
    page.goto(f"/experiments/{pk}/charts/")
    loss = chart(page, "loss")

    assert drawn(loss) == [["lines", [0, 1, 2], [9, 8, 7]], ["lines", [0, 1], [5, 4]]]
    point_at(loss.locator(".nsewdrag"), x=5, y=5)
    expect(page.locator(".tip > div")).to_have_text(["master-0 · pass 19", "master-0 · pass 25"])


def test_a_zoom_survives_new_points_and_a_change_of_theme(page, tracked):
    pk, log = tracked()
    log(*((step, {"loss": step}) for step in range(100)))
    page.goto(f"/experiments/{pk}/charts/")
    loss = chart(page, "loss")
    drag(page, loss.locator(".nsewdrag"), (0.25, 0.5), (0.5, 0.5))
    span = "plot => plot.layout.xaxis.range"
    wait_until(lambda: loss.evaluate(span)[1] < 60, "the zoom")
    zoomed = loss.evaluate(span)

    log((100, {"loss": 7}))
    page.locator("[data-theme-switch]").click()
    wait_until(lambda: drawn(loss)[0][2][-1] == 7, "the new point")
    expect(loss.locator(".js-line")).to_have_css("stroke", "rgb(123, 156, 250)")
    assert loss.evaluate(span) == zoomed
    page.get_by_role("button", name="Reset zoom").click()
    wait_until(lambda: loss.evaluate(span) == [0, 100], "the whole line")


def test_of_hundreds_of_metrics_only_those_in_view_are_fetched(page, tracked):
    pk, log = tracked()
    log((0, {f"m{number}": number for number in range(400)}))
    asked = []
    page.on("request", lambda request: asked.extend(re.findall(r"name=(\w+)", request.url)))
    page.goto(f"/experiments/{pk}/charts/")
    expect(chart(page, "m2")).to_be_visible()
    assert 3 <= len(asked) <= 15

    page.get_by_label("Filter metrics").fill("^m39[89]")
    expect(page.locator("#curve-count")).to_have_text("2 of 400 metrics")
    assert drawn(chart(page, "m399"))[-1] == ["markers", [0], [399]]


def test_runs_are_added_hidden_and_removed(page, tracked):
    (first, log_first), (second, log_second) = tracked(), tracked()
    log_first((0, {"loss": 1}), (1, {"loss": 2}))
    log_second((0, {"loss": 3}), (1, {"loss": 4}))
    page.goto(f"/compare/?ids={first}&log=1")
    page.get_by_label("Ids of runs to add").fill(str(second))
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(rf"ids={first},{second}&log=1$"))
    until_drawn(chart(page, "loss"), [["lines", [0, 1], [1, 2]], ["lines", [0, 1], [3, 4]]])
    point_at(chart(page, "loss").locator(".nsewdrag"), x=5, y=5)
    expect(page.locator(".tip > div")).to_have_text([f"#{second} tracked3", f"#{first} tracked1"])

    expect(page.get_by_role("rowheader", name="user")).to_be_hidden()
    page.get_by_label("Show what is the same too").check()
    expect(page.get_by_role("rowheader", name="user")).to_be_visible()
    page.locator("#legend button").first.click()
    until_drawn(chart(page, "loss"), [["lines", [0, 1], [3, 4]]])
    page.get_by_label(f"Remove #{first}").click()
    expect(page.locator("h1")).to_have_text("Compare 1 run")


def test_a_group_is_explored_and_taken_further(page, site, project):
    matrix = {"kind": {"values": [MARKUP]}, "x": {"values": [1, 2, 3, 4]}}
    hptuning = {"matrix": matrix, "concurrency": 3, "grid_search": {"n_experiments": 3}}
    pk = site.client.submit(project, polyaxonfile(SCORE, kind="group", hptuning=hptuning))["id"]
    page.goto(f"/experiments/{pk}/")
    expect(page.locator("#heading .status")).to_have_text("succeeded")
    expect(page.locator("#leaderboard strong")).to_have_text(["1", "2", "3"])
    expect(page.locator("#scatter .xtick text")).to_have_text([MARKUP[:15] + "…"])

    page.get_by_label("Metric to rank by").select_option("accuracy")
    expect(page.locator("#leaderboard strong")).to_have_text(["0.9", "0.8", "0.7"])
    expect(page.get_by_label("Which is better")).to_have_value("maximize")
    page.get_by_label("Param", exact=True).select_option("x")
    until_drawn(page.locator("#scatter"), [["markers", [1, 2, 3], [0.9, 0.8, 0.7]]])
    drag(page, page.locator('[data-axis="params.x"]'), (0.5, 0.4), (0.5, 0.99))
    page.reload()
    expect(page.locator("#brushed")).to_contain_text("2 of 3 selected")
    expect(page.locator("#parallel .out")).to_have_count(1)
    point_at(page.locator("#parallel"), x=110, y=170)  # where all lines leave the first axis together
    expect(page.locator(".tip strong")).to_contain_text("succeeded · rank")

    page.get_by_label("Budget", exact=True).fill("4")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#leaderboard strong")).to_have_text(["1", "2", "3", "4"])


def test_a_running_group_is_steered(page, site, project):
    content = polyaxonfile("sleep 600", kind="group", hptuning={"matrix": {"x": {"values": [1, 2, 3, 4]}}})
    page.goto(f"/experiments/{site.client.submit(project, content)['id']}/")
    page.get_by_label("Concurrency", exact=True).fill("2")
    page.get_by_label("Budget", exact=True).fill("3")
    page.get_by_role("button", name="Apply").click()

    expect(page.locator("#progress h2")).to_have_text("0 of 3 trials ended")
    expect(page.locator("#leaderboard .status")).to_have_text(["running", "running"])


def test_a_metric_is_the_x_axis_and_a_saved_comparison_keeps_it(page, site, project, tracked, guard):
    (first, log_first), (second, log_second) = tracked(), tracked()
    log_first(*((step, {"loss": step} | ({} if step % 1000 else {MARKUP: step / 1000})) for step in range(3000)))
    log_second((0, {"loss": 1}))
    page.goto(f"/compare/?ids={first},{second}")
    page.get_by_label("Horizontal axis").select_option(label=MARKUP)
    site.client.save_view(project, "by epoch")
    guard.expect(409, "/views/")
    page.locator("#views summary").click()
    page.get_by_role("button", name="Save as").click()
    page.get_by_label("Name of the view").fill("by epoch")
    page.keyboard.press("Enter")
    page.locator("#confirm").get_by_role("button", name="Replace").click()
    expect(page.locator("#views summary")).to_have_text("View by epoch")
    loss = chart(page, "loss")

    assert drawn(loss)[-1] == ["lines", [0, 1, 2], pytest.approx([499.5, 1499.5, 2499.5])]
    expect(page.locator(".chart:visible h2")).to_have_text(["loss"])
    expect(loss.locator(".xtitle")).to_have_text(MARKUP)
    expect(page.locator(".chart:visible .note")).to_have_text(f"#{second} has not logged {MARKUP}.")
    point_at(loss.locator(".nsewdrag"), x=5, y=5)
    expect(page.locator(".tip strong")).to_have_text(f"{MARKUP} 0 · Steps 0\N{EN DASH}999")

    log_second((0, {MARKUP: 7}))
    wait_until(lambda: drawn(loss)[-1] == ["markers", [7], [1]], "the second run, now that it has an x")
    expect(page.locator(".chart:visible .note")).to_be_hidden()
    page.get_by_label("Log scale").check()
    expect(page.locator("#views summary")).to_have_text("View by epoch (edited)")

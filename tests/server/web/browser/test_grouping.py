import pytest
from playwright.sync_api import expect

from tests.server.tracked import lines
from tests.server.web.browser.pointing import point_at
from tests.server.web.browser.test_analysis import MARKUP, chart, until_drawn

pytestmark = pytest.mark.browser


def test_a_list_is_grouped_into_a_table_and_a_band_and_a_row_leads_to_its_runs(page, site, project):
    curves = [([1, 1, 1], "succeeded"), ([2, 2], "succeeded"), ([3, 3], "succeeded"), ([50], "failed")]
    for seed, (losses, status) in enumerate(curves):
        pk = site.api("POST", f"projects/{project}/external-runs/")["id"]
        points = ({"step": step, "metrics": {"loss": loss}} for step, loss in enumerate(losses))
        records = lines({"params": {"model": MARKUP, "seed": seed}}, *points, {"status": status})
        site.client._request("POST", f"experiments/{pk}/tracking/", content=records)
        site.end_of(pk)
    page.goto(f"/projects/{project}/")

    page.get_by_label("Group by").fill("model")
    page.keyboard.press("Enter")

    expect(page.locator("#grouped td")).to_have_text([MARKUP, "2 ± 1 n=3 of 4", "4 runs 1 failed"])
    outline = ["none", [0, 1, 2, 2, 1, 0, None], [3, 3, 1, 1, 1, 1, None]]
    until_drawn(chart(page, "loss"), [outline, ["lines", [0, 1, 2], [2, 2, None]], ["lines", [0, 1, 2], [None, 2, 1]]])
    point_at(chart(page, "loss"))
    expect(page.locator(".tip")).to_contain_text(f"model={MARKUP} (3 of 4 runs)2 ± 1, 3 runs")

    page.get_by_text("Columns", exact=True).click()
    expect(page.locator("#columns-note")).to_have_text("1 column chosen")
    expect(page.locator("#choices h3")).to_have_text(["Metrics"])
    page.get_by_text("Columns", exact=True).click()

    page.get_by_label("Count unfinished runs").check()
    expect(page.locator("#grouped strong")).to_have_text("14")
    page.get_by_role("link", name="4 runs").click()
    expect(page.locator("#runs tbody tr")).to_have_count(4)

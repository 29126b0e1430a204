import uuid

import pytest
from playwright.sync_api import expect

from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser


def test_a_selection_and_then_one_run_are_moved(page, site, project, guard):
    other = site.client.create_project(f"paper-{uuid.uuid4().hex[:6]}")["name"]
    done, running = (site.client.submit(project, polyaxonfile(cmd))["id"] for cmd in ("true", "sleep 600"))
    site.client.wait(done)
    guard.expect(409, "/experiments/move/")
    page.goto(f"/projects/{project}/")
    page.get_by_label("Select all on this page").check()

    def move_to(name):
        page.get_by_label("Move to the project").select_option(name)
        page.locator("#moving").get_by_role("button", name="Move").click()

    page.locator("#bulk").get_by_role("button", name="Move").click()
    move_to(other)
    expect(page.locator("#moving [role=alert]")).to_contain_text(f"Experiment {running} is ")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_label(f"Select #{running}").uncheck()
    page.locator("#bulk").get_by_role("button", name="Move").click()
    move_to(other)
    expect(page.get_by_text(f"Moved 1 run to {other}.")).to_be_visible()
    expect(page.locator("#runs .run")).to_have_text([f"#{running}"])

    page.goto(f"/experiments/{done}/")
    page.get_by_label("More actions").click()
    page.get_by_role("button", name="Move to another project").click()
    move_to(project)
    expect(page.locator(".crumbs a").nth(1)).to_have_text(project)

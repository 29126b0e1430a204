import pytest
from playwright.sync_api import expect

from tests.server.web.browser.site import PASSWORD
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser


def test_an_invited_user_chooses_a_password_signs_out_and_in(site, open_page):
    page = open_page(None)
    page.goto(site.api("POST", "users/", username="invited")["link"])
    page.locator("[name=password]").fill(PASSWORD)
    page.get_by_label("Once more").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator(".top summary", has_text="invited").click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/login/")

    page.goto("/cluster/")
    page.get_by_label("Username").fill("invited")
    page.get_by_label("Password").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("/cluster/")


def test_the_admin_sets_a_quota_and_stops_a_run(site, page, project):
    pk = site.client.submit(project, polyaxonfile("sleep 600"))["id"]
    page.goto(f"/admin/projects/project/?q={project}")
    page.get_by_role("link", name=project, exact=True).click()
    page.get_by_label("GPUs").fill("3")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist")).to_contain_text("was changed")
    assert site.client.project(project)["quota"] == {"gpu": 3}

    page.locator(".field-experiment_count a").click()
    page.locator("#action-toggle").check()
    page.locator("[name=action]").select_option("stop")
    page.get_by_role("button", name="Go").click()
    assert site.end_of(pk)["status"] == "stopped"


def test_the_apis_docs_work_under_the_policy(page):
    page.goto("/api/v1/docs/")
    operation = page.locator("#operations-me-me_retrieve")
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()

    expect(operation.locator(".live-responses-table")).to_contain_text('"username": "admin"')

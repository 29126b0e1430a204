import pytest
from playwright.sync_api import expect

from tests.server.web.browser.site import OWNER, PASSWORD

pytestmark = pytest.mark.browser


def test_the_links_that_mlflows_client_prints_open_the_run_after_signing_in_and_its_project(site, open_page, project):
    client = site.client

    def call(method, route, **options):
        return client._http.request(method, f"{site.url}/api/2.0/mlflow/{route}", **options).json()

    found = call("GET", "experiments/get-by-name", params={"experiment_name": project})["experiment"]["experiment_id"]
    run = call("POST", "runs/create", json={"experiment_id": found, "run_name": "linked"})["run"]["info"]["run_id"]
    site.account()
    page = open_page(None)

    page.goto(f"/#/experiments/{found}/runs/{run}", wait_until="commit")
    page.wait_for_url(f"/login/?next=/mlflow/experiments/{found}/runs/{run}/")
    page.get_by_label("Username").fill(OWNER)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("linked")

    page.goto(f"/#/experiments/{found}", wait_until="commit")
    page.wait_for_url(f"/projects/{project}/")

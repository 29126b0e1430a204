import pytest
from playwright.sync_api import expect

from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser


def test_outputs_become_a_version_that_takes_an_alias_and_is_deleted(site, page, project, guard):
    run = site.client.submit(project, polyaxonfile('printf 1 > "$POLYAXON_RUN_OUTPUTS_PATH/weights"'))["id"]
    site.end_of(run)
    site.client.register_model("net", experiment=run, aliases=["champion"])
    guard.expect(400, "/model-versions/")

    page.goto(f"/experiments/{run}/")
    page.get_by_role("button", name="Register…").click()
    page.get_by_label("Model, new or existing").fill("net")
    page.get_by_label("A file or folder").fill("wieghts")
    page.get_by_role("button", name="Register", exact=True).click()
    expect(page.locator("#register [role=alert]")).to_contain_text("There is no 'wieghts' in the outputs")
    page.get_by_label("A file or folder").fill("weights")
    page.get_by_role("button", name="Register", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("net, version 2")

    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Aliases").fill("champion")
    page.get_by_label("Tags").fill("data=v2")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#aliases")).to_have_text("@champion")
    assert site.client.model_version("net@champion", project)["tags"] == {"data": "v2"}
    with page.expect_download() as download:
        page.get_by_role("link", name="weights").click()
    assert download.value.path().read_text() == "1"

    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#question")).to_contain_text("and the alias champion")
    page.locator("#confirm .primary").click()
    expect(page.locator("#versions tbody a.run").first).to_have_text("Version 1")

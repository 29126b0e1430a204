import pytest
from playwright.sync_api import expect

from tests.support.batches import indexed
from tests.support.manifests import manifest

pytestmark = pytest.mark.browser


def test_a_completions_row_leads_to_its_own_log(site, page, project):
    pk = site.client.submit(project, manifest(indexed(3, 1, "echo shard $JOB_COMPLETION_INDEX")))["id"]
    page.goto(f"/experiments/{pk}/")
    expect(page.locator("#replicas")).to_contain_text("3 of 3 completions succeeded")

    page.locator("#replica-worker-0-completion-1 a").click()
    expect(page.locator("#log-lines .line")).to_have_text(["shard 1"])
    page.get_by_label("Completion").fill("0")
    page.get_by_label("Completion").press("Enter")

    expect(page.locator("#log-lines .line")).to_have_text(["shard 0"])

import json
import re

import pytest
from playwright.sync_api import expect

from tests.server.web.graphs import layers, pipeline_file
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

GATED = 'until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/go" ]; do sleep 0.05; done; echo no labels; exit 1'


def test_a_graph_follows_its_pipeline_and_keeps_the_readers_place(site, project, page):
    needs = {"first": [], "other": [], **{name: its or ["first"] for name, its in layers(100, width=12).items()}}
    pk = site.client.submit(project, pipeline_file(needs, {"first": GATED, "other": GATED}))["id"]
    page.goto(f"/experiments/{pk}/")
    graph, first = page.locator("#graph"), page.locator("#step-first")
    expect(page.locator(".step.running b")).to_have_count(2)

    page.get_by_role("button", name="Change concurrency").click()
    page.get_by_role("spinbutton", name="Concurrency").fill("7")
    page.keyboard.press("Enter")
    expect(page.locator("#at-once")).to_have_text("7 at once")

    first.get_by_role("link").first.focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    name = page.locator(".step:focus-within").get_attribute("data-name")
    near = {*needs[name], *(other for other in needs if name in needs[other])}
    assert name.startswith("fit-1-")
    graph.evaluate("graph => graph.scrollTo(150, 60)")
    gates = {run["name"]: site.outputs(run["id"]) / "go" for run in site.client.experiments(project, group=pk)}

    gates["first"].touch()  # a notice comes above the graph
    expect(page.locator("#failed-step")).to_contain_text("The step first failed: master-0 exited with code 1")
    gates["other"].touch()  # and another goes
    expect(page.locator("#status")).to_have_text("failed")
    expect(page.locator(".step:focus-within")).to_have_attribute("data-name", name)
    assert graph.evaluate("graph => [graph.scrollLeft, graph.scrollTop]") == [150, 60]
    assert set(page.locator(".step.near b").all_text_contents()) == near

    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name=name)).to_contain_text("was skipped")
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"/experiments/{pk}/")
    first.get_by_role("link").first.click()
    expect(page.locator(".line").first).to_have_text("no labels")

    page.goto(f"/experiments/{pk}/?step=first")
    page.get_by_role("button", name="Restart from this step").click()
    expect(page.locator("#timeline")).to_contain_text(f"restarted from the step first of the pipeline #{pk}")


def test_a_scheduled_pipeline_is_previewed_submitted_and_fired(site, project, page):
    document = json.loads(pipeline_file({"a": [], "b": ["a"]}, {"b": "echo '<b>bold</b>'"}))
    page.goto(f"/new/?project={project}")
    page.locator("#file").fill(polyaxonfile("true", schedule={"every": "2h"}))
    expect(page.locator("#summary")).to_contain_text(re.compile("every 2 h.*1 master"))
    page.locator("#file").fill(json.dumps(document | {"schedule": {"cron": "@yearly"}}))
    expect(page.locator("#summary")).to_contain_text(re.compile(r"cron 0 0 1 1 \* in UTC.*b after a.*<b>bold</b>"))
    page.get_by_role("button", name="Submit").click()

    expect(page.locator("#next-firing")).to_contain_text("-01-01 00:00 UTC")
    expect(page.locator("#embedded")).to_contain_text("only while this machine is awake")
    page.get_by_role("button", name="Fire now").click()
    expect(page.locator("#firings tbody tr")).to_contain_text([re.compile("by hand.*succeeded", re.DOTALL)])
    page.get_by_label("More actions").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#question")).to_contain_text("1 experiment, 1 scheduled run and 2 steps")

import re

import pytest
from playwright.sync_api import expect

from tests.server.tracked import lines
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser


@pytest.fixture
def submit(site, project):
    return lambda cmd="sleep 600", **sections: site.client.submit(project, polyaxonfile(cmd, **sections))["id"]


def act(page, verb, *, asks=False):
    page.locator("#bulk").get_by_role("button", name=verb, exact=True).click()
    if asks:
        page.locator("#confirm").get_by_role("button", name=verb).click()


def test_a_selection_is_stopped_tagged_archived_and_deleted(page, site, project, submit):
    spared, *chosen = (submit(tags=["old"]) for _ in range(3))
    page.goto(f"/projects/{project}/")
    page.get_by_label(f"Select #{chosen[1]}").check()
    page.get_by_label(f"Select #{chosen[0]}").click(modifiers=["Shift"])

    act(page, "Stop", asks=True)
    expect(page.locator("#runs .status")).to_have_text(["stopped", "stopped", "running"])
    act(page, "Stop", asks=True)
    expect(page.get_by_text(f"#{chosen[0]}: It has already ended (stopped).")).to_be_visible()
    act(page, "Tag")
    page.get_by_label("Tags, with commas").fill("a, b c")
    page.keyboard.press("Enter")
    expect(page.locator("#runs .tag")).to_have_text(["old", "a", "b c"] * 2 + ["old"])
    act(page, "Archive")
    expect(page.locator("#runs .run")).to_have_text([f"#{spared}"])

    page.get_by_role("link", name="Archived").click()
    page.get_by_label("Select all on this page").check()
    act(page, "Delete", asks=True)
    expect(page.get_by_text("Nothing is archived")).to_be_visible()
    assert [run["id"] for run in site.client.experiments(project, query="archived:true|false")] == [spared]


def test_the_question_before_a_deletion_counts_a_groups_trials(page, site, project, submit):
    group = submit("echo {{ x }}", kind="group", hptuning={"matrix": {"x": {"values": [1, 2]}}, "concurrency": 2})
    site.client.wait(group)
    question = "Delete 1 experiment and 2 trials, with all logs, metrics and outputs? This cannot be undone."
    page.goto(f"/experiments/{group}/")
    page.get_by_label("More actions").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#confirm p")).to_have_text(question)

    page.goto(f"/projects/{project}/")
    page.get_by_label(f"Select #{group}").check()
    act(page, "Delete")
    expect(page.locator("#confirm p")).to_have_text(question)
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted 1 experiment and 2 trials.")).to_be_visible()
    assert list(site.client.experiments(project)) == []


def test_a_new_row_comes_in_without_taking_the_focus_or_the_selection(page, project, submit):
    first = submit()
    page.goto(f"/projects/{project}/")
    page.keyboard.press("j")
    page.keyboard.press("x")
    second = submit()

    expect(page.locator("#runs .run")).to_have_text([f"#{second}", f"#{first}"])
    expect(page.locator(f"#run-{first} .run")).to_be_focused()
    expect(page.get_by_role("link", name="Compare")).to_have_attribute("href", f"/compare/?ids={first}")


def test_columns_sort_and_bookmarks_are_in_the_url(page, project, submit):
    low, high = (submit("true", params={"lr": lr, "seed": 1}) for lr in (0.1, 0.2))
    page.goto(f"/projects/{project}/")
    page.get_by_text("Columns", exact=True).click()
    page.get_by_label("seed").uncheck()
    page.get_by_role("button", name="Apply").click()
    expect(page).to_have_url(re.compile("columns=params.lr$"))
    page.get_by_role("link", name="lr", exact=True).click()
    expect(page.locator("#runs .run")).to_have_text([f"#{low}", f"#{high}"])

    page.get_by_label(f"Bookmark #{high}").click()
    expect(page.get_by_label(f"Bookmark #{high}")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("link", name="Bookmarked").click()
    expect(page.locator("#runs .run")).to_have_text([f"#{high}"])
    expect(page.locator("th.params")).to_have_text(["lr"])


def test_any_of_thousands_of_names_is_found_and_kept_in_a_saved_view(page, site, project):
    def track(*records):
        pk = site.api("POST", f"projects/{project}/external-runs/")["id"]
        site.client._request("POST", f"experiments/{pk}/tracking/", content=lines(*records, {"status": "succeeded"}))
        return pk

    layers = {f"layer{number}/loss": 1 for number in range(3000)}
    site.client.update(track({"metrics": layers}, {"params": {"optim": {"lr": 3}}}), archived=True)
    track({"metrics": {"loss": 1}}, {"metrics": {"loss": 2}})
    page.goto(f"/projects/{project}/")
    page.get_by_text("Columns", exact=True).click()
    expect(page.locator("#choices")).to_contain_text("And 2,901 more")
    page.get_by_label("optim.lr").check()
    page.get_by_label("min loss", exact=True).check()
    page.get_by_label("Find a column").fill("2999 loss")
    page.get_by_label("max layer2999/loss").check()
    page.get_by_role("button", name="Apply").click()
    headings = page.locator("th:is(.params, .metric, .min, .max)")
    expect(headings).to_have_text(["optim.lr", "loss", "min loss", "max layer2999/loss"])

    page.locator("#views summary").click()
    page.get_by_role("button", name="Save as").click()
    page.get_by_label("Name of the view").fill("<i>wide & deep")
    page.keyboard.press("Enter")
    expect(page.locator("#views summary")).to_have_text("View <i>wide & deep")
    page.get_by_role("link", name="min loss").click()
    expect(page.locator("#views summary")).to_contain_text("(edited)")
    page.locator("#views summary").click()
    page.get_by_role("button", name="Save changes").click()
    expect(page.locator("#views summary")).to_have_text("View <i>wide & deep")

    page.goto(f"/projects/{project}/")
    page.locator("#views summary").click()
    page.get_by_role("link", name="<i>wide & deep").click()
    expect(page.locator("[aria-sort]")).to_have_text("min loss")
    page.locator("#views summary").click()
    page.get_by_label("Delete the view").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    expect(page.locator("#views summary")).to_have_text("Views")
    assert list(site.client.views(project)) == []


def test_a_param_that_the_script_logs_otherwise_is_flagged(page, project, submit):
    run = submit("python -c 'from polyaxon import tracking; tracking.log_params(lr=0.001)'", params={"lr": 0.1})
    page.goto(f"/projects/{project}/")

    expect(page.locator(f"#run-{run}").get_by_text("param conflict")).to_be_visible()
    expect(page.locator(f"#run-{run} td.number").first).to_have_text("0.001")
    page.locator(f"#run-{run} .run").click()
    expect(page.locator("#param-conflicts")).to_contain_text("lr=0.001 (given 0.1)")


def test_a_project_is_made_and_a_bad_name_is_explained(page, guard, project):
    guard.expect(400, "/api/v1/projects/")
    page.goto("/")
    page.get_by_role("button", name="New project").click()
    page.get_by_label("Name").fill("no spaces")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("A project's name is 1 to 64 letters")
    page.get_by_label("Name").fill(f"{project}-2")
    page.keyboard.press("Enter")

    expect(page.get_by_text(f"polyaxon run -f polyaxonfile.yaml -p {project}-2")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(open_page):
    page = open_page(None, color_scheme="dark")
    page.goto("/login/")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_label("Switch between light and dark").click()
    page.reload()

    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_escape_leaves_the_query_for_the_rows(page, project, submit):
    run = submit("true")
    page.goto(f"/projects/{project}/?query=kind:experiment")
    for key in ("/", "Escape", "j"):
        page.keyboard.press(key)

    expect(page.locator(f"#run-{run} .run")).to_be_focused()
    expect(page.get_by_label("Query", exact=True)).to_have_value("kind:experiment")


def test_a_long_name_hides_no_status_and_many_columns_hide_no_name(page, project, submit):
    submit("true", name="long-" * 20 + "name", params=dict.fromkeys("abcd", "wide " * 20))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/projects/{project}/")
    expect(page.locator("#runs .status")).to_be_in_viewport(ratio=1)

    page.set_viewport_size({"width": 800, "height": 800})
    page.get_by_text("Ran for").scroll_into_view_if_needed()
    expect(page.locator("#runs .run .id")).to_be_in_viewport()


def test_an_ended_run_catches_up_with_a_refresh_that_the_server_missed(page, guard, site, submit):
    run = site.end_of(submit("true"))["id"]
    page.goto(address := f"{site.url}/experiments/{run}/")
    guard.expect(503, address)
    page.route(address, lambda route: route.fulfill(status=503), times=1)
    page.get_by_label("Bookmark").click()

    expect(page.get_by_label("Bookmark")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#offline")).to_be_hidden()

import re

import pytest
from playwright.sync_api import expect

from tests.server.web.browser.site import PASSWORD

pytestmark = pytest.mark.browser

A_RUN = re.compile(r"/experiments/(\d+)/$")
FILE = "version: 1\nkind: experiment\nparams: {lr: 0.1}\nrun:\n  cmd: echo '<b>{{ lr }}</b>'\n"


def submitted(page):
    expect(page).to_have_url(A_RUN)
    return int(A_RUN.search(page.url)[1])


def test_disk_shared_memory_and_extended_resources_are_shown_before_and_after_a_submission(site, page, project):
    resources = "{ephemeral_storage: {requests: 50Gi}, shm_size: 64Mi, extended: {rdma/hca: 2}}"
    text = f"{FILE}environment: {{resources: {resources}}}\n"
    page.goto("/new/")
    page.locator("#file").fill(text)

    expect(page.locator("#summary dt")).to_contain_text(["Disk in all", "/dev/shm in all", "rdma/hca in all"])
    expect(page.locator("#summary dd")).to_contain_text(["50 GiB requested", "at most 64 MiB", "2 requested"])
    page.goto(f"/experiments/{site.client.submit(project, text)['id']}/")
    expect(page.locator("#totals td")).to_contain_text(["Disk", "50 GiB", "/dev/shm", "64 MiB", "rdma/hca", "2"])
    expect(page.locator("#replica-master-0")).to_contain_text("2 rdma/hca")


def test_a_mistake_is_marked_as_it_is_typed_and_a_click_leads_to_it(page, guard):
    guard.expect(400, "/check/")
    page.goto("/new/")
    page.locator("#file").fill(f"{FILE}tgas: [a]\n# the end")

    expect(page.locator(".lines .bad")).to_have_text("6")
    page.get_by_role("button", name="Line 6").click()
    page.keyboard.type("# ")
    expect(page.locator("#verdict")).to_have_text("valid")
    expect(page.locator("#summary pre")).to_have_text("echo '<b>0.1</b>'")
    expect(page.locator(".lines .bad")).to_have_count(0)


def test_a_draft_survives_a_reload_and_another_starter_until_it_is_discarded(page):
    page.goto("/new/")
    page.locator("#file").fill(FILE)
    page.get_by_role("link", name="Distributed").click()
    expect(page.locator("#summary")).to_contain_text("1 master, 2 worker")
    expect(page.locator("#summary")).to_contain_text("192 MiB requested")
    page.get_by_role("link", name="Training").click()
    page.reload()
    expect(page.locator("#file")).to_have_value(FILE)

    page.get_by_role("button", name="Discard the draft").click()
    page.get_by_role("button", name="Discard", exact=True).click()
    expect(page.locator("#file")).to_have_value(re.compile("tracking.log_metrics"))


def test_the_editor_indents_and_lets_the_keyboard_go(page, guard):
    guard.expect(400, "/check/")
    page.goto("/new/")
    file = page.locator("#file")
    file.focus()
    page.keyboard.press("Tab")
    expect(file).not_to_be_focused()

    file.fill("")
    page.keyboard.type("run:\ncmd: ls\n")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("a")
    expect(file).to_have_value("run:\n  cmd: ls\na")
    page.keyboard.press("Control+a")
    page.keyboard.press("Tab")
    expect(file).to_have_value("  run:\n    cmd: ls\n  a")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(file).not_to_be_focused()


def test_a_submission_whose_answer_is_lost_is_repeated_without_a_second_run(site, page, project, guard):
    def lose_the_answer(route):
        route.fetch()
        route.fulfill(status=504)

    guard.expect(504)
    page.goto(f"/new/?project={project}")
    page.locator("#file").fill(FILE)
    for label, text in {"Name": "once", "Tags": "a, b", "Priority": "3", "Params": "lr=2.0"}.items():
        page.get_by_role("main").get_by_label(label).fill(text)
    page.route("**/api/v1/projects/*/experiments/", lose_the_answer, times=1)
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#problems")).to_contain_text("504")
    page.get_by_role("button", name="Submit").click()

    pk = submitted(page)
    [run] = site.client.experiments(project)
    assert (run["id"], run["name"], run["tags"], run["priority"]) == (pk, "once", ["a", "b"], 3)
    assert repr(run["params"]) == "{'lr': 2.0}"


@pytest.mark.parametrize(
    ("starter", "params"),
    [("training", "steps=2"), ("distributed", ""), ("sweep", ""), ("kubeflow", ""), ("nni", ""), ("pipeline", "")],
)
def test_each_starter_runs_with_no_code(site, page, project, starter, params):
    page.goto(f"/new/?project={project}&starter={starter}")
    page.get_by_label("Params").fill(params)
    page.keyboard.press("Control+Enter")
    ended = site.end_of(submitted(page))

    assert ended["status"] == "succeeded", ended["message"]
    assert ended["kind"] != "group" or ended["best"]
    assert ended["kind"] != "pipeline" or ended["pipeline"]["counts"] == {"succeeded": 3}


def test_a_notebook_is_started_once_with_what_the_form_says(site, page, project, guard):
    guard.expect(400, "/experiments/")
    page.goto(f"/notebooks/?project={project}")
    page.get_by_label("CPU").fill("0.5")
    page.get_by_label("Memory").fill("plenty")
    page.get_by_label("Idle timeout").fill("0")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("Memory: ")

    page.get_by_label("Memory").fill("4")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_have_text("Memory: 4 has no unit; write 4Gi or 4Mi.")

    page.get_by_label("Memory").fill("256Mi")
    page.get_by_role("button", name="Start").dblclick()
    expect(page.get_by_role("row").filter(has_text=project)).to_contain_text("0.5 CPU, 256 MiB")
    [notebook] = site.client.experiments(project)
    assert site.client.app(notebook["id"])["idle_timeout"] == 0


def test_a_token_is_shown_once_and_works_until_it_is_revoked(open_page):
    page = open_page("scripter", permissions=["clipboard-read"])
    page.goto("/account/")
    page.get_by_label("The token's name").fill("<i>nightly</i>")
    page.get_by_role("button", name="Create token").click()
    page.get_by_role("button", name="Copy the token").click()
    secret = page.evaluate("navigator.clipboard.readText()")
    bearer = {"Authorization": f"Bearer {secret}"}

    expect(page.locator("#command")).to_contain_text(f"POLYAXON_TOKEN={secret}")
    assert page.request.get("/api/v1/me/", headers=bearer).json()["username"] == "scripter"
    page.get_by_role("button", name="Done").click()
    expect(page.locator("body")).not_to_contain_text(secret)

    page.get_by_role("row", name="<i>nightly</i>").get_by_role("button").click()
    page.locator("#confirm").get_by_role("button", name="Revoke").click()
    expect(page.locator("#tokens")).to_contain_text("You have no token")
    assert page.request.get("/api/v1/me/", headers=bearer).status == 401


def test_a_new_password_must_be_typed_alike_twice(open_page):
    page = open_page("forgetful")
    page.goto("/account/")
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill(f"{PASSWORD}-too")
    page.get_by_label("The same again").fill(PASSWORD)
    expect(page.get_by_label("The same again")).to_have_js_property("validationMessage", "The two passwords differ.")

    page.get_by_label("The same again").fill(f"{PASSWORD}-too")
    page.get_by_role("button", name="Change password").click()
    expect(page.locator("#toasts")).to_have_text("Your password is set.")
    expect(page.get_by_label("New password")).to_have_value("")


def test_members_and_limits_are_managed_and_audited(site, page, project):
    site.account("viewer")
    page.goto(f"/projects/{project}/settings/")
    audit = page.locator("#audit")
    page.get_by_label("Username").fill("viewer")
    page.get_by_role("button", name="Add member").click()
    page.get_by_label("The role of viewer").select_option("viewer")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(audit).to_contain_text("viewer from member to viewer")
    page.get_by_role("button", name="Remove").click()
    page.locator("#confirm").get_by_role("button", name="Remove").click()
    expect(audit).to_contain_text("member removed")

    page.get_by_label("Memory").fill("2Gi")
    page.get_by_label("Priority cap").fill("0")
    page.get_by_role("button", name="Save limits").click()
    expect(audit).to_contain_text("quota changed")
    page.get_by_label("Allowance").fill("host-network, capability=IPC_LOCK")
    page.get_by_role("button", name="Allow", exact=True).click()
    page.get_by_role("button", name="Disallow capability=IPC_LOCK").click()
    expect(audit).to_contain_text("disallowed")

    stored = site.api("GET", f"projects/{project}/")
    assert (stored["quota"], stored["max_priority"], stored["allowed"]) == ({"memory": 2048}, 0, ["host-network"])


def test_a_project_is_deleted_only_once_its_name_is_typed(site, page, project):
    page.goto(f"/projects/{project}/settings/")
    page.get_by_role("button", name="Delete…").click()
    page.get_by_label("Type its name").fill(project[:-1])
    expect(page.get_by_role("button", name="Delete the project")).to_be_disabled()

    page.get_by_label("Type its name").fill(project)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site.url}/")
    assert project not in [found["name"] for found in site.client.projects()]

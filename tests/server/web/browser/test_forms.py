"""Forms in pages that are out of date, clicked twice, or given odd names."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.web.browser.site import OWNER, PASSWORD
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

# The page stays while its navigation is held back, so whatever a second click would do has been done.
HOLD_NAVIGATION = "navigation.addEventListener('navigate', (event) => { event.preventDefault(); window.held = true })"


def sign_in(page, username):
    page.goto("/login/")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("/")


def sign_out(page):
    page.locator(".top summary").click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/login/")


def test_settings_undo_nothing_that_others_changed(site, page, project, guard):
    client = site.client
    site.account("viewer")
    client.add_member(project, "viewer")
    client.update_project(project, quota={"tpu": 2, "running": 9})
    page.goto(f"/projects/{project}/settings/")
    page.get_by_label("CPU").fill("8")  # it stays on show while the page is refreshed under it
    page.get_by_label("CPU").fill("")
    client.update_project(project, quota={"gpu": 1, "cpu": 4}, max_priority=3, description="theirs")
    page.get_by_role("button", name="Save description").click()
    expect(page.get_by_label("Description")).to_have_value("theirs")

    client.update_project(project, quota={"gpu": 2})
    page.get_by_label("Memory").fill("4")
    page.get_by_label("TPU").fill("")
    page.get_by_role("button", name="Save limits").click()
    expect(page.locator("#limits [role=alert]")).to_have_text("Memory: 4 has no unit; write 4Gi or 4Mi.")
    page.get_by_label("Memory").fill("4Gi")
    page.get_by_role("button", name="Save limits").click()
    expect(page.get_by_label("GPU")).to_have_value("2")
    expect(page.get_by_label("CPU")).to_have_value("4")
    stored = client.project(project)
    assert (stored["quota"], stored["max_priority"]) == ({"cpu": 4, "memory": 4096, "gpu": 2, "running": 9}, 3)

    guard.expect(404, "/members/viewer/")
    client.remove_member(project, "viewer")
    page.get_by_label("The role of viewer").select_option("admin")
    page.locator("form.role", has=page.get_by_label("The role of viewer")).get_by_role("button").click()
    expect(page.locator("#toasts")).to_contain_text("has no member 'viewer'")
    assert [member["username"] for member in client.members(project)] == [OWNER]


def test_a_groups_budget_and_tags_keep_what_others_changed(site, page, project):
    client, odd = site.client, ["lr=0.1,bs=32", '"quoted"', "two\nlines"]
    content = polyaxonfile("sleep 600", kind="group", hptuning={"matrix": {"x": {"values": [1, 2, 3, 4, 5]}}})
    pk = client.submit(project, content, tags=[*odd, "mine", "theirs"])["id"]
    page.goto(f"/experiments/{pk}/")
    budget = page.get_by_label("Budget", exact=True)
    budget.fill("4")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#progress h2")).to_have_text("0 of 4 trials ended")
    client.update(pk, max_trials=3)
    expect(budget).to_have_value("3")
    page.get_by_label("Concurrency", exact=True).fill("2")
    with page.expect_request(lambda request: request.method == "PATCH") as sent:
        page.get_by_role("button", name="Apply").click()
    assert sent.value.post_data_json == {"concurrency": 2}

    page.get_by_label("More actions").click()
    page.get_by_role("button", name="Edit tags").click()
    field = page.locator("#retag [name=tags]")
    field.fill(field.input_value().replace("mine", '"a, b", c'))
    site.json("update", str(pk), "--add-tags", '"x,y"', "--remove-tags", "theirs")
    expect(page.locator("#tags")).to_contain_text("x,y")
    page.keyboard.press("Enter")
    expect(page.locator("#tags")).to_contain_text("a, b")
    assert client.get(pk)["tags"] == [*odd, "x,y", "a, b", "c"]

    page.goto(f"/new/?from={pk}")
    expect(page.get_by_role("main").get_by_label("Tags")).to_have_value(re.compile('^"lr=0.1,bs=32", '))


def test_members_whose_names_are_dots_are_changed_and_removed(site, page, project):
    client = site.client
    for name in ("..", "."):
        site.account(name)
        client.add_member(project, name)
    page.goto(f"/projects/{project}/settings/")
    row = page.get_by_role("row").filter(has=page.get_by_label("The role of ..", exact=True))

    row.get_by_role("combobox").select_option("viewer")
    row.get_by_role("button", name="Save").click()
    expect(page.locator("#audit")).to_contain_text(".. from member to viewer")
    row.get_by_role("button", name="Remove").click()
    page.locator("#confirm").get_by_role("button", name="Remove").click()
    expect(row).to_have_count(0)
    site.json("project", "members", "remove", project, ".")

    assert [member["username"] for member in client.members(project)] == [OWNER]
    assert "ticket=" in client.invite("..")["link"]


@pytest.mark.parametrize("button", ["TensorBoard", "Restart"])
def test_a_button_that_is_pressed_again_before_the_next_page_starts_one_run(site, page, project, button):
    pk = site.end_of(site.client.submit(project, polyaxonfile("true"))["id"])["id"]
    page.goto(f"/experiments/{pk}/")
    page.evaluate(HOLD_NAVIGATION)
    page.get_by_role("button", name=button, exact=True).dblclick()
    page.wait_for_function("() => window.held")
    page.get_by_role("button", name=button, exact=True).press("Enter")
    with page.expect_response("**/bookmark/"):
        page.get_by_label("Bookmark").click()
    expect(page.get_by_role("button", name=button, exact=True)).to_be_enabled()

    assert len(list(site.client.experiments(project))) == 2


def test_an_invitation_is_sent_once_however_often_it_is_submitted(site, open_page):
    page, posts = open_page(None), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.goto(site.client.create_user("hasty")["link"])
    page.locator("[name=password]").fill(PASSWORD)
    page.get_by_label("Once more").fill(PASSWORD)

    page.locator("button.primary", has_text="Set it").evaluate("(button) => { button.click(); button.click() }")

    expect(page.locator(".top summary")).to_have_text("hasty")
    assert len(posts) == 1


def test_an_admin_form_is_not_saved_in_the_name_of_whoever_signed_in_since(site, open_page, guard, project):
    for name in (OWNER, "viewer"):
        site.account(name)
    guard.expect(403, "/admin/projects/project/")
    new = open_page(None)
    sign_in(new, OWNER)
    admin = new.context.new_page()
    admin.goto(f"/admin/projects/project/?q={project}")
    admin.get_by_role("link", name=project, exact=True).click()
    admin.get_by_label("GPUs").fill("3")
    sign_out(new)
    sign_in(new, "viewer")

    admin.get_by_role("button", name="Save", exact=True).click()

    expect(admin.locator("body")).to_contain_text("The form is stale")


def test_an_old_tab_works_on_and_signs_out(site, open_page, guard, project):
    for name in (OWNER, "viewer"):
        site.account(name)
    guard.expect(401, "/api/v1/")
    guard.expect(403, "/api/v1/")
    new = open_page(None)
    sign_in(new, OWNER)
    old, admin = new.context.new_page(), new.context.new_page()
    old.goto(f"/projects/{project}/settings/")
    admin.goto(f"/admin/projects/project/?q={project}")
    admin.get_by_role("link", name=project, exact=True).click()
    old.get_by_label("Description").fill("typed long ago")
    save, alert = old.get_by_role("button", name="Save description"), old.get_by_role("alert")

    sign_out(new)
    save.click()
    expect(alert).to_contain_text("You are signed out")
    sign_in(new, "viewer")
    save.click()
    expect(alert).to_contain_text("now signed in as viewer")
    sign_out(new)
    sign_in(new, OWNER)
    save.click()
    expect(old.locator("#toasts")).to_have_text("The description is saved.")
    admin.get_by_label("GPUs").fill("3")
    admin.get_by_role("button", name="Save", exact=True).click()
    expect(admin.locator(".messagelist")).to_contain_text("was changed")
    stored = site.client.project(project)
    assert (stored["description"], stored["quota"]) == ("typed long ago", {"gpu": 3})

    sign_out(old)
    assert new.request.get("/api/v1/me/").status == 401

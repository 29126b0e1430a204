import re

import pytest
from playwright.sync_api import expect

from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

GATE = 'until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/{}" ]; do sleep 0.05; done'


@pytest.fixture
def start(site, project):
    return lambda *steps, **options: site.client.submit(project, polyaxonfile("\n".join(steps), **options))["id"]


def test_a_log_is_drawn_as_a_terminal_would_draw_it(site, page, start):
    pk = start(
        r"printf '\033[1;31mred\033[0m <b>plain</b>\n'",
        r"printf 'keras 1/9\b\b\b9/9\nlong text\r\033[Kshort\n'",
        r"printf 'outer 1\ninner\033[A\router 2\n\n'",
        r"printf 'bar 10%%'",
        GATE.format("go"),
        r"printf '\rbar 100%%\n'",
    )
    page.goto(f"/experiments/{pk}/logs/")
    lines = ["red <b>plain</b>", "keras 9/9", "short", "outer 2", "inner"]

    expect(page.locator(".line")).to_have_text([*lines, "bar 10%"])
    expect(page.locator(".line span span")).to_have_css("color", "rgb(194, 47, 53)")
    (site.outputs(pk) / "go").touch()
    expect(page.locator(".line")).to_have_text([*lines, "bar 100%"])
    expect(page.locator("#status")).to_have_text("succeeded")


def test_following_yields_to_the_reader(site, page, start):
    pk = start("seq 300", GATE.format("go"), "seq 301 600", GATE.format("end"))
    page.goto(f"/experiments/{pk}/logs/")
    screen, follow = page.locator("#log-screen"), page.get_by_role("button", name="Follow")
    expect(page.get_by_text("300", exact=True)).to_be_in_viewport()

    screen.press("Home")
    expect(follow).to_have_attribute("aria-pressed", "false")
    (site.outputs(pk) / "go").touch()
    expect(page.locator(".line")).to_have_count(600)
    expect(page.locator(".line").first).to_be_in_viewport()
    follow.click()
    expect(page.locator(".line").last).to_be_in_viewport()


def test_a_long_log_is_bounded_and_searched_whole(site, page, start):
    site.end_of(pk := start("seq -f 'line %.0f.' 60000"))
    page.goto(f"/experiments/{pk}/logs/")
    lines, state = page.locator(".line"), page.locator("#log-state")

    expect(state).to_contain_text("2,000 lines shown")
    expect(lines.last).to_be_in_viewport()
    page.get_by_role("button", name="Read from the start").click()
    expect(lines.last).to_have_text("line 5000.")
    for _ in range(4):
        page.locator("#log-more-later").click()
    expect(state).to_contain_text("lines shown · more lines follow")
    assert 19_000 < lines.count() <= 20_000 < int(lines.last.text_content().strip("line ."))
    expect(page.get_by_text("Earlier lines are not shown")).to_be_visible()

    page.get_by_label("Search the whole log").fill("LINE 41234.")
    expect(state).to_contain_text("1 line found among 60,000")
    expect(page.locator("mark")).to_have_text("line 41234.")
    page.get_by_role("link", name="context").click()
    page.locator(".sought").wait_for()  # until it is there, each try of `expect` would describe the whole long page
    expect(page.locator(".sought")).to_have_text("line 41234.")
    expect(page.get_by_text("line 41233.")).to_be_in_viewport()


def test_a_replica_is_chosen_in_the_url(site, page, guard, start):
    site.end_of(pk := start("echo rank $RANK", workers=1))
    page.goto(f"/experiments/{pk}/logs/")
    expect(page.locator(".line")).to_have_count(2)

    page.get_by_label("Replica").select_option("worker-0")
    page.reload()
    expect(page.locator(".line")).to_have_text(["rank 1"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == "rank 1\n"

    guard.expect(404, "/logs/?job=nobody")
    page.goto(f"/experiments/{pk}/logs/?job=nobody")
    expect(page.locator("#log-state")).to_contain_text("has no job 'nobody'")


def test_a_run_is_renamed_tagged_stopped_resumed_and_deleted(page, guard, project, start):
    page.goto(f"/experiments/{(pk := start(GATE.format('go')))}/")
    expect(page.locator("#status")).to_have_text("running")
    for action, field, text in [("Rename", "name", "baseline"), ("Edit tags", "tags", "a, b")]:
        page.get_by_label("More actions").click()
        page.get_by_role("button", name=action).click()
        page.locator(f"dialog[open] [name={field}]").fill(text)
        page.keyboard.press("Enter")
    expect(page.locator("#tags .tag")).to_have_text(["a", "b"])
    expect(page.locator("h1")).to_have_text(f"#{pk} baseline")
    page.get_by_label("Bookmark").click()
    expect(page.get_by_label("Bookmark")).to_have_attribute("aria-pressed", "true")

    page.locator("#stop").click()
    page.locator("#confirm").get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#lineage")).to_contain_text(re.compile(rf"Resumed from\s+#{pk} baseline"))

    guard.expect(404, page.url)  # a refresh may be under way
    page.get_by_label("More actions").click()
    page.get_by_role("button", name="Delete").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    expect(page).to_have_url(f"/projects/{project}/")


def test_a_tensorboard_is_started_over_the_run(page, start):
    page.goto(f"/experiments/{(pk := start('true'))}/")
    page.get_by_role("button", name="TensorBoard").click()

    expect(page.locator("h1")).to_contain_text("tensorboard")
    expect(page.locator("#lineage")).to_contain_text(re.compile(rf"Shows\s+#{pk}\b"))


def test_an_app_opens_in_a_tab_that_cannot_reach_its_opener(site, page, start):
    """The link is a stand-in, since a real app needs the frameworks."""
    page.goto(f"/experiments/{start('true')}/")
    page.route("**/experiments/99/link/", lambda route: route.fulfill(json={"link": f"{site.url}/notebooks/"}))
    page.locator("main").evaluate("""main => main.innerHTML = '<button data-open-app="99">Open</button>'""")
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Open").click()

    expect(opened.value).to_have_url("/notebooks/")
    assert opened.value.evaluate("opener") is None


def test_the_focus_passes_to_the_button_that_takes_the_place_of_the_one_that_was_pressed(site, page, start):
    pk = start("sleep 600")
    site.cli("suspend", pk)
    page.goto(f"/experiments/{pk}/")
    page.get_by_role("button", name="Unsuspend").press("Enter")

    expect(page.get_by_role("button", name="Suspend", exact=True)).to_be_focused()

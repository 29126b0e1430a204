"""What people come for, from the first click to the last, with real runs."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.web.browser.showcase import train
from tests.server.web.browser.site import PASSWORD
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

# It takes a step whenever the test makes a file, so that the page is seen both before and after.
GATED = """\
version: 1
kind: experiment
name: gated
run:
  cmd: |
    python3 - <<'END'
    import os, time
    from polyaxon import tracking
    for step in range(1, 9):
        tracking.log_metrics(step=step, loss=8 / step)
        print(f"step {step} is done", flush=True)
        while not os.path.exists(f"{{ gates }}/{step}"):
            time.sleep(0.1)
    END
"""


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    page.wait_for_load_state()  # a button does nothing before its script is there


def stop(page):
    page.get_by_role("button", name="Stop", exact=True).click()
    page.locator("#confirm").get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_have_text("stopped")


def test_a_member_signs_in_submits_watches_and_stops(site, project, open_page, guard, tmp_path):
    site.account("researcher")
    site.api("POST", f"projects/{project}/members/", username="researcher", role="member")
    page = open_page(None)
    page.goto(f"/projects/{project}/")
    guard.expect(400, "/login/")
    page.get_by_label("Username").fill("researcher")
    page.get_by_label("Password").fill("not the password")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("password")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("h1")).to_have_text(project)

    follow(page, "New experiment")
    page.locator("#file").fill(GATED.replace("{{ gates }}", str(tmp_path)))
    expect(page.locator("#summary")).to_contain_text(str(tmp_path))
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#status")).to_have_text("running")
    [run] = site.client.experiments(project)
    assert (run["name"], run["user"]) == ("gated", "researcher")

    follow(page, "Logs")
    expect(page.locator("#log-lines")).to_contain_text("step 1 is done")
    expect(page.locator("#log-lines")).not_to_contain_text("step 2")
    (tmp_path / "1").touch()
    expect(page.locator("#log-lines")).to_contain_text("step 2 is done")

    follow(page, "Charts")
    line = page.locator('.chart[data-metric="loss"] .js-line')
    expect(line).to_have_attribute("d", re.compile(r"^M[^L]+L[^L]+$"))
    (tmp_path / "2").touch()
    expect(line).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){2}$"))

    stop(page)
    assert site.leftovers(run["id"]) == []
    page.locator(".top summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_runs_are_filtered_and_compared_and_a_failure_is_read(site, project, page):
    slow, usual, fast = (train(site, project, f"lr-{n}", {"lr": n / 100, "epochs": 5}) for n in (1, 5, 20))
    broken = train(site, project, "broken", {"lr": 0.001, "fail_at": 2}, workers=1)
    page.goto(f"/projects/{project}/")
    expect(page.locator("#runs .status")).to_have_text(["failed", *["succeeded"] * 3])

    page.get_by_label("Query").fill("params.lr:>0.02, metric.loss:<10")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("#runs .run")).to_have_text([f"#{fast} lr-20", f"#{usual} lr-5"])
    page.wait_for_load_state()
    page.get_by_label("Select all on this page").check()
    follow(page, "Compare")
    expect(page.get_by_role("row", name=re.compile("^lr "))).to_have_text(re.compile(r"0\.2\s*0\.05|0\.05\s*0\.2"))
    expect(page.get_by_role("rowheader", name="momentum")).to_be_hidden()
    page.get_by_label("Ids of runs to add").fill(str(slow))
    page.get_by_role("button", name="Add").click()
    expect(page.locator("h1")).to_have_text("Compare 3 runs")
    page.locator("#charts").scroll_into_view_if_needed()
    expect(page.locator('.chart[data-metric="accuracy"] .js-line')).to_have_count(3)

    follow(page, project)
    follow(page, f"#{broken} broken")
    expect(page.locator("#verdict")).to_contain_text("worker-0 exited with code 1: FileNotFoundError")
    expect(page.locator("#replica-worker-0")).to_contain_text("exit 1")
    page.get_by_role("link", name="The log of worker-0").click()
    expect(page.locator("#log-lines")).to_contain_text("Traceback (most recent call last)")
    expect(page.locator("#log-lines")).not_to_contain_text("rank 0 of 2")


def test_a_running_sweep_is_steered(site, project, page, tmp_path):
    score = "python3 -c 'from polyaxon import tracking; tracking.log_metrics(loss=abs({{ x }} - 2))'"
    search = {"metric": {"name": "loss", "optimization": "minimize"}}
    sweep = {"matrix": {"x": {"range": [1, 10, 1]}}, "concurrency": 1, "grid_search": search}
    content = polyaxonfile(f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; {score}", kind="group", hptuning=sweep)
    pk = site.client.submit(project, content)["id"]
    page.goto(f"/experiments/{pk}/")
    expect(page.locator("#progress h2")).to_have_text("0 of 9 trials ended")
    expect(page.locator("#leaderboard .status")).to_have_text(["running"])

    page.get_by_label("Concurrency", exact=True).fill("2")
    page.get_by_label("Budget", exact=True).fill("3")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#leaderboard .status")).to_have_text(["running"] * 2)
    (tmp_path / "go").touch()

    expect(page.locator("#status")).to_have_text("succeeded")
    expect(page.locator("#progress h2")).to_have_text("3 of 3 trials ended")
    expect(page.locator("#leaderboard strong")).to_have_text(["0", "1", "1"])
    expect(page.locator("#scatter .point")).to_have_count(3)


def test_the_admin_stops_a_run_and_sets_a_quota_but_edits_no_status(site, project, page):
    pk = site.client.submit(project, polyaxonfile("sleep 600"))["id"]
    site.until(pk, lambda seen: seen["status"] == "running")
    page.goto("/")
    page.locator(".top summary").click()
    follow(page, "Admin")
    page.locator(".model-experiment th a").click()
    page.locator("#searchbar").fill(project)
    page.get_by_role("button", name="Search").click()
    page.wait_for_url(re.compile(f"q={project}"))
    page.locator("#result_list tbody").get_by_role("checkbox").check()
    page.locator("select[name=action]").select_option("stop")
    page.locator(".actions button").click()
    expect(page.locator(".messagelist")).to_have_text("Asked to stop 1 experiment.")
    assert site.end_of(pk)["status"] == "stopped"

    follow(page, str(pk))
    expect(page.locator("#history-group")).to_contain_text("stopped on request")
    expect(page.locator("#id_priority")).to_be_editable()
    expect(page.locator("[name$=status], [name=state]")).to_have_count(0)

    follow(page, project)
    page.get_by_label("CPU cores").fill("3")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist")).to_contain_text("changed successfully")
    assert site.client.project(project)["quota"] == {"cpu": 3}
    page.goto(f"/projects/{project}/settings/")
    expect(page.locator("#audit td:nth-child(3)")).to_contain_text(["quota changed", "stopped", "submitted"])

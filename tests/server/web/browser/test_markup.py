"""Markup in whatever a user or a job supplies stays text, on every page."""

import json
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.server.web.browser.pointing import point_at
from tests.support.pages import admin_pages, pages
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

SCRIPT = """\
import json, os, pathlib, sys
from polyaxon import tracking
texts = json.loads(os.environ["TEXTS"])
tracking.set_name(texts["name"])
tracking.log_tags(texts["tag"])
tracking.log_params({texts["key"]: texts["value"]})
for step in range(3):
    tracking.log_metrics({texts["metric"]: step}, step=step)
if "trial" not in sys.argv:
    tracking.log_table(texts["tag"], {texts["key"]: [texts["value"]]})
    tracking.log_image("picture", [[0]], caption=texts["log"])
    # Hidden, or the Media tab would frame them, and the sandbox's refusals would count as errors.
    for name in (texts["output"], ".page.html", ".picture.svg"):
        pathlib.Path(tracking.get_outputs_path(), name).write_text(texts["content"])
    print(texts["log"], "\\033[31m" + texts["coloured"], "\\033]8;;javascript:alert(1)\\033\\\\link", flush=True)
    sys.exit(texts["failure"])
"""

# Where each field must show. All the other pages are looked at too.
SHOWN = {
    "projects": "about",
    "experiments": "name tag",
    "project": "about name tag key value metric",
    "trials": "name axis choice",
    "settings": "about entry",
    "overview": "name description tag key value metric failure env",
    "logs": "log coloured failure",
    "log-search": "log",
    "charts": "metric",
    "outputs": "output",
    "preview": "output content",
    "html-preview": "content",
    "media": "tag key value log",
    "spec": "file description",
    "resolved": "description",
    "manifests": "env",
    "group": "description metric axis choice name",
    "group-charts": "metric name",
    "compare": "name key value metric choice",
    "cluster": "waiting",
    "new-from-run": "description",
    "notebooks": "notebook",
    "account": "token",
    "bad-query": "query",
    "bad-sort": "sort",
    "no-project": "search",
    "bad-ids": "ids",
    "not-found": "path",
    "admin-token-list": "token",
    "admin-entry-list": "entry",
    "admin-experiment-list": "name",
    "admin-experiment": "failure tag",
    "admin-project": "about",
}

# A marker with no "<b>" before it means that the tag was parsed, by the browser or by plotly, or was escaped twice.
FIND_PARSED = """() => {
    const texts = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_TEXT), found = [];
    while (texts.nextNode()) {
        const { data, parentElement } = texts.currentNode;
        const isData = parentElement.matches("script[type='application/json']");
        if (!isData && /(?<!<b>)zq-/.test(data)) found.push(parentElement.outerHTML);
    }
    const made = document.querySelectorAll("[onerror], [src=x], [*|href^=javascript]");
    return [...found, ...[...made].map((element) => element.outerHTML)].map((html) => html.slice(0, 300));
}"""


def marked(field, closing="</textarea></script></title>"):
    """It starts with the marker, which so survives being cut short."""
    return f"""<b>zq-{field}"'>{closing}<img src=x onerror=alert(1)><a href="javascript:alert(1)">"""


def test_markup_stays_text_on_every_page(site, project, page, guard):
    paths = fill(site, project)
    page.goto(f"/admin/projects/project/?q={project}")
    paths["admin-project"] = page.locator("#result_list").get_by_role("link", name=project).get_attribute("href")
    guard.expect(404, "/projects/%3Cb%3Ezq-path")
    guard.expect(400, "/api/v1/check/")
    page.on("dialog", lambda dialog: (guard.problems.append(f"a script ran on {page.url}"), dialog.dismiss()))
    assert SHOWN.keys() <= paths.keys()

    def look(name):
        for field in SHOWN.get(name, "").split():
            expect(page.locator("body"), f"the {field} on {name}").to_contain_text(f"<b>zq-{field}")
        assert page.evaluate(FIND_PARSED) == [], name

    page.set_viewport_size({"width": 1400, "height": 2000})  # charts are drawn only in view
    for name, path in paths.items():
        page.goto(path)
        if name in ("project", "trials"):  # a heading cuts a long name short, and the menu has it whole
            page.get_by_text("Columns", exact=True).click()
        if name in ("charts", "group", "group-charts", "compare"):
            point_at_the_charts(page, lambda: look(name))  # noqa: B023
        look(name)

    page.goto("/account/")
    page.get_by_role("row", name="zq-token").get_by_role("button", name="Revoke").click()
    expect(page.locator("#question")).to_contain_text(marked("token"))
    page.goto("/new/")
    page.locator("#file").fill(polyaxonfile(f"echo {marked('command')}"))
    expect(page.locator("#summary")).to_contain_text(marked("command"))
    page.locator("#file").fill(polyaxonfile("true", **{marked("mistake"): 1}))
    expect(page.locator("#problems")).to_contain_text("<b>zq-mistake")
    look("the editor")

    for name in (".page.html", ".picture.svg"):
        with page.expect_download():
            page.evaluate("url => location.assign(url)", f"/api/v1{paths['outputs']}file/?path={name}")


def point_at_the_charts(page, look):
    """Tooltips exist only under the pointer."""
    expect(page.locator(".js-plotly-plot .trace").first).to_be_attached()
    for plot in page.locator(".js-plotly-plot").all():
        points = plot.locator(".point")
        point_at(points.first if points.count() else plot.locator(".nsewdrag"))
        look()


def fill(site, project):
    """Gives the paths to visit, by name."""
    client = site.client
    client.update_project(project, description=marked("about"))
    token = site.api("POST", "tokens/", name=marked("token"), expires_in="1d")
    client.put_entry("volume", project, location={"folder": "/data"}, description=marked("entry"), projects=[project])

    fields = ["name", "tag", "key", "value", "metric", "content", "log", "coloured", "failure"]
    texts = {field: marked(field) for field in fields} | {"output": marked("output", closing="")}
    options = {"env": {"TEXTS": json.dumps(texts), "SCRIPT": SCRIPT, "OTHER": marked("env")}}
    described = {"description": marked("description")}
    content = polyaxonfile(f'python3 -c "$SCRIPT" # {marked("env")}', **described)
    run = client.submit(project, content, file_names=[marked("file", closing="")], **options)["id"]
    sweep = {
        "matrix": {marked("axis"): {"values": [marked("choice"), "plain"]}},
        "concurrency": 2,
        "grid_search": {"metric": {"name": marked("metric")}},
    }
    content = polyaxonfile('python3 -c "$SCRIPT" trial', kind="group", hptuning=sweep, **described)
    group = client.submit(project, content, **options)["id"]
    assert [site.end_of(pk)["status"] for pk in (run, group)] == ["failed", "succeeded"]
    site.api("PUT", f"experiments/{run}/bookmark/")

    client.update_project(project, quota={"running": 1})
    site.until(client.submit(project, polyaxonfile("sleep 600"))["id"], lambda seen: seen["status"] == "running")
    for field, content in (("waiting", polyaxonfile("true")), ("notebook", '{"version": 1, "kind": "notebook"}')):
        pk = client.submit(project, content)["id"]
        site.until(pk, lambda seen: seen["status"] == "queued")
        client._request("POST", f"experiments/{pk}/tracking/", content=json.dumps({"name": marked(field)}))

    name, described = marked("model", closing="").partition("<a")[0], {"tags": {marked("label"): marked("label")}}
    version = client.register_model(name, experiment=run, description=marked("note"), **described)
    client.update_model(name, project, description=marked("note"), add_tags=[marked("label")])

    compared = [run, *(trial["id"] for trial in client.experiments(project, group=group))]
    return {
        **pages(
            project=project,
            run=run,
            group=group,
            compared=compared,
            output=quote(texts["output"]),
            model=version["model"],
        ),
        "html-preview": f"/experiments/{run}/outputs/?path=.page.html&show=text",
        "log-search": f"/experiments/{run}/logs/?q={quote(marked('log'))}",
        "bad-query": f"/experiments/?query={quote(marked('query'))}",
        "bad-sort": f"/experiments/?sort={quote(marked('sort'))}",
        "no-project": f"/?search={quote(marked('search'))}",
        "bad-ids": f"/compare/?ids={quote(marked('ids'))}",
        "not-found": f"/projects/{quote(marked('path', closing=''))}/",
        "admin-search": f"/admin/experiments/experiment/?q={quote(marked('query'))}",
        **admin_pages(experiment=run, token=token["id"], model=version["model"], version=version["id"]),
    }

"""Takes the README's pictures, of a server that the showcase has filled: `make screenshots`."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.server.web.browser.guard import Guard
from tests.server.web.browser.sample_workflows import PROJECT, fill_workflows
from tests.server.web.browser.showcase import fill, start_live
from tests.server.web.browser.site import Site, chromium
from tests.server.web.workflow_pages import workflow_pages
from tests.support.pages import admin_pages, pages
from tests.support.paths import ROOT

WINDOW = {"width": 1360, "height": 860}
README = {"light": ("project", ""), "dark": ("compare", "&metrics=accuracy|val_loss")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="also put every page, in both themes, in build/screenshots")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Site(Path(folder))) as site:
        ids = fill(site) | (fill_workflows(site) if args.all else {})
        ids["live"] = start_live(site)
        site.until_logged(ids["live"], "epoch 10:")
        problems = take_all(site, ids, args.all)
    sys.exit("\n".join(problems) or None)


def take_all(site, ids, every_page):
    """Gives what the guard found on the way."""
    paths, guard = _paths(ids), Guard(site.url)
    guard.expect(404, paths["not-found"])
    with chromium() as browser:
        for theme, (shown, query) in README.items():
            page = browser.new_page(base_url=site.url, viewport=WINDOW, color_scheme=theme, reduced_motion="reduce")
            page.set_default_timeout(120_000)
            guard.watch(page.context)
            if every_page:
                _take(page, "/login/", ROOT / f"build/screenshots/sign-in-{theme}.png")
            page.context.add_cookies([site.account()])
            _take(page, paths[shown] + query, ROOT / f"docs/images/{shown}-{theme}.png")
            for name, path in paths.items() if every_page else ():
                _take(page, path, ROOT / f"build/screenshots/{name}-{theme}.png")
            page.close()
    return guard.problems


def _paths(ids):
    compared = [ids[name] for name in ("baseline", "no-momentum", "wide", "heavy-momentum", "tuned")]
    picture = "reports/plots/boundary.png"
    return {
        **pages(project="spirals", run=ids["distributed"], group=ids["sweep"], compared=compared, output=picture),
        **{name: f"/experiments/{ids[name]}/" for name in ("live", "failed", "retried", "resumed", "queued")},
        **(_workflow_paths(ids) if "pipeline" in ids else {}),
        "empty": "/projects/scratch/",
        "not-found": "/projects/missing/",
        **admin_pages(user=1, token=1, project=1, experiment=ids["retried"], job=1, event=1, model=1, version=1),
    }


def _workflow_paths(ids):
    graphs = {name: f"/experiments/{ids[name]}/" for name in ("chain", "fan", "layers")}
    return graphs | workflow_pages(project=PROJECT, pipeline=ids["pipeline"], step="evaluate", schedule=ids["schedule"])


def _take(page, path, file):
    page.set_viewport_size(WINDOW)
    page.goto(path, wait_until="networkidle")
    # Charts are drawn only in view.
    page.set_viewport_size(WINDOW | {"height": page.evaluate("document.documentElement.scrollHeight")})
    for chart in page.locator(".chart:visible, .plot:visible").all():
        expect(chart.locator(".trace").first).to_be_attached(timeout=120_000)
    page.screenshot(path=file)
    print(file.relative_to(ROOT))


if __name__ == "__main__":
    main()

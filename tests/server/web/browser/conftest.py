"""Chromium, against a real server that the tests share. Each test keeps to a `project` of its own."""

import contextlib
import uuid

import pytest
from playwright.sync_api import expect

from tests.server.web.browser.guard import Guard
from tests.server.web.browser.site import OWNER, Site, chromium

PATIENCE = 60_000  # milliseconds; only a failing test waits so long

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with contextlib.closing(Site(tmp_path_factory.mktemp("site"))) as site:
        yield site


# Playwright keeps an event loop running, in which Django refuses queries. So it must end before other tests begin.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def project(site):
    """The name of a new project. What still runs in it afterwards is stopped."""
    client = site.client
    name = client.create_project(f"project-{uuid.uuid4().hex[:8]}")["name"]
    yield name
    if name in (project["name"] for project in client.projects()):
        for experiment in client.experiments(name):
            if not experiment["finished_at"]:
                client.stop(experiment["id"], force=True)


@pytest.fixture
def guard(site):
    """Fails the test on any problem of its pages. Declare a refusal with `guard.expect(400, "/api/v1/tokens/")`."""
    guard = Guard(site.url)
    yield guard
    assert not guard.problems, "\n".join(guard.problems)


@pytest.fixture
def open_page(site, browser, guard):
    """Opens a guarded page in a session of that user, or with None of nobody. It takes paths: `page.goto("/")`."""
    with contextlib.ExitStack() as stack:

        def open_as(username, **options):
            options = {"base_url": site.url, "viewport": {"width": 1400, "height": 900}} | options
            context = stack.enter_context(contextlib.closing(browser.new_context(**options)))
            context.set_default_timeout(PATIENCE)
            guard.watch(context)
            if username:
                context.add_cookies([site.account(username)])
            return context.new_page()

        yield open_as


@pytest.fixture
def page(open_page):
    """Signed in as the server's owner."""
    return open_page(OWNER)

"""The other tests lean on the guard to see what they do not assert."""

import socket

import pytest

from tests.rig.waiting import wait_until

pytestmark = pytest.mark.browser


def test_the_guard_notes_each_kind_of_problem(page, guard):
    def noted():
        wait_until(lambda: page.title() is not None and guard.problems, "a problem")  # a call lets events in
        problems, guard.problems = guard.problems, []
        return "\n".join(problems)

    page.goto("/")
    page.evaluate("console.error('logged')")
    assert "console: logged" in noted()
    page.evaluate("setTimeout(() => { throw new Error('thrown') })")
    assert "uncaught: Error: thrown" in noted()

    guard.expect(404, "/expected/")
    page.evaluate("fetch('/api/v1/expected/').then(() => fetch('/api/v1/surprise/'))")
    assert noted().endswith("/api/v1/surprise/)")

    with page.expect_console_message(lambda message: message.text.startswith("CSP:")):
        page.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert "CSP: script-src" in noted()

    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://127.0.0.1:{other.getsockname()[1]}/"
        page.context.route(f"{url}**", lambda route: route.fulfill(body="another site"))
        page.goto(url)
    assert noted().startswith(f"another host: {url}")

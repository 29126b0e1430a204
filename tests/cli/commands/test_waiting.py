from types import SimpleNamespace

from polyaxon.cli.commands.control import _wait_for_status


def test_the_suspension_that_a_request_ends_is_not_reported_as_news(capsys):
    suspended = {"status": "suspended", "reason": "suspend_requested", "message": "suspended on request"}
    running = {"status": "running", "reason": "started", "message": "running master-0"}
    slow_server = SimpleNamespace(watch=lambda _: iter([suspended, running]))

    assert _wait_for_status(slow_server, {"id": 1}, "running") == running
    assert capsys.readouterr().err == ""

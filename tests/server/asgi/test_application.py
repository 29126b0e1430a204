import pytest
from asgiref.sync import SyncToAsync, async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.core.signals import request_finished, request_started

from polyaxon.server.asgi.application import platform

pytestmark = pytest.mark.usefixtures("database")


def test_the_middleware_and_the_view_take_one_turn_on_the_requests_thread(monkeypatch):
    turns, hand_over = [], SyncToAsync.__call__
    for signal in (request_started, request_finished):  # they would close the test's connection
        monkeypatch.setattr(signal, "receivers", [])

    def note(work, *args, **options):
        turns.append(work.func.__name__)
        return hand_over(work, *args, **options)

    monkeypatch.setattr(SyncToAsync, "__call__", note)

    @async_to_sync
    async def status():
        scope = {"type": "http", "method": "GET", "path": "/api/v1/me/", "headers": [(b"host", b"localhost")]}
        request = ApplicationCommunicator(platform, scope)
        await request.send_input({"type": "http.request"})
        answer = await request.receive_output(60)
        await request.wait(60)
        return answer["status"]

    assert status() == 401
    assert turns == ["get_response", "close"]

"""We override or call these undocumented parts of libraries. A release that changes one must fail here."""

import inspect
import re
from queue import Empty

import aiohttp
import pytest
from django.contrib.admin import ModelAdmin
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest
from drf_spectacular.openapi import AutoSchema
from kombu import Connection
from kombu.transport import memory
from rest_framework.request import Request
from uvicorn.supervisors import Multiprocess

from polyaxon.server.core import celery


def source_of(owner):
    return "".join(inspect.getsource(base) for base in owner.__mro__ if base is not object)


@pytest.mark.parametrize(
    ("owner", "method", "parameters"),
    [
        (aiohttp.BaseConnector, "_create_connection", ["req", "traces", "timeout"]),
        (AutoSchema, "_get_request_body", ["direction"]),
        (AutoSchema, "_get_response_bodies", ["direction"]),
        (AutoSchema, "_get_response_for_code", ["serializer", "status_code", "media_types", "direction"]),
        (AutoSchema, "_map_basic_serializer", ["serializer", "direction"]),
        (AutoSchema, "_resolve_path_parameters", ["variables"]),
        (ModelAdmin, "_delete_view", ["request", "object_id", "extra_context"]),
        (ASGIHandler, "load_middleware", ["is_async"]),
        (ASGIHandler, "get_response_async", ["request"]),
        (Multiprocess, "terminate_all", []),
    ],
)
def test_the_library_still_calls_the_method_with_the_parameters_that_we_expect(owner, method, parameters):
    assert list(inspect.signature(getattr(owner, method)).parameters) == ["self", *parameters]
    assert f"self.{method}(" in source_of(owner)


@pytest.mark.parametrize(("owner", "attribute"), [(aiohttp.BaseConnector, "_factory"), (Multiprocess, "sockets")])
def test_the_library_still_sets_the_attribute_that_we_read(owner, attribute):
    assert re.search(rf"self\.{attribute}(: .+)? = ", inspect.getsource(owner.__init__))


def test_a_rest_framework_request_still_holds_djangos():
    assert Request(wrapped := HttpRequest())._request is wrapped


def test_the_in_process_worker_blocks_on_its_queue_instead_of_polling(monkeypatch):
    waits = []

    def get(queue, block=True, timeout=None):
        waits.append((block, timeout))
        raise Empty

    with Connection("memory://localhost", transport=celery.Transport) as broker, broker.SimpleQueue("idle") as queue:
        monkeypatch.setattr(memory.Queue, "get", get)
        with pytest.raises(Empty):
            queue.get(timeout=0.01)

    assert set(waits) == {(True, celery.MAX_WAIT)}

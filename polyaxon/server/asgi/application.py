"""The application that uvicorn serves."""

from concurrent.futures import ThreadPoolExecutor

import django
from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.db import connections
from django.http import HttpRequest, HttpResponseBase
from django.urls import get_resolver

django.setup(set_prefix=False)

# Their models need Django to be set up.
from polyaxon.server.asgi.middleware import (  # noqa: E402
    Application,
    BodyLimits,
    ForwardedScheme,
)
from polyaxon.server.core.gc_tuning import tune_gc  # noqa: E402
from polyaxon.server.experiments.backends import backend_named  # noqa: E402
from polyaxon.server.services.proxy import ServiceProxy  # noqa: E402


class SynchronousHandler(ASGIHandler):
    """Hands a request to its thread once. Django's own goes back to the event loop around each middleware's steps."""

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)


platform = SynchronousHandler()
application = BodyLimits(ServiceProxy(platform))


def preloaded() -> Application:
    """Returns the application with its lazy imports loaded, which the first requests would otherwise race for."""
    get_resolver().check()
    with ThreadPoolExecutor(1) as thread:  # uvicorn calls this in its event loop, where Django allows no query
        thread.submit(backend_named, settings.BACKEND).result()
        thread.submit(connections.close_all).result()
    tune_gc()
    return ForwardedScheme(application) if settings.DETECT_PROXY else application

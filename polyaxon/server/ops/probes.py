from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from polyaxon.server.accounts.middleware import Handler, policy_headers
from polyaxon.server.accounts.tokens import token_in, use_token
from polyaxon.server.ops import logs
from polyaxon.server.ops.health import readiness


@require_safe
@never_cache
def health(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def ready(request: HttpRequest) -> JsonResponse:
    """Says whether the database and the broker answer. It is public, so the cause goes only to the log."""
    if failing := [part for part, answers in readiness().items() if not answers]:
        return JsonResponse({"status": "unavailable", "failing": failing}, status=503)
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not (secret := token_in(request.headers.get("Authorization", ""))):
        return _refusal(401)
    answers = readiness()
    if not (settings.METRICS_TOKEN and constant_time_compare(secret, settings.METRICS_TOKEN.strip())):
        if not answers["database"]:
            return JsonResponse({"detail": "The database, which knows the API tokens, does not answer."}, status=503)
        if not (token := use_token(secret)):
            return _refusal(401)
        if not token.user.is_superuser:
            return _refusal(403)
    from polyaxon.server.ops.prometheus import exposition  # an embedded server is hardly ever scraped

    return exposition(answers)


BY_PATH = {"healthz": health, "readyz": ready, "metrics": metrics}


def probe_middleware(inner: Handler) -> Handler:
    """Serves the probes before other middleware, as they come by address and over HTTP; sets the log context."""
    direct = {f"/{path}": policy_headers(view) for path, view in BY_PATH.items()}

    def handle(request: HttpRequest) -> HttpResponseBase:
        with logs.log_context(logs.experiment_in(request.path_info)):
            return direct.get(request.path_info, inner)(request)

    return handle


def _refusal(status: int) -> JsonResponse:
    detail = "Send `Authorization: Bearer TOKEN`, with POLYAXON_METRICS_TOKEN or an administrator's API token."
    return JsonResponse({"detail": detail}, status=status, headers={"WWW-Authenticate": "Bearer"})

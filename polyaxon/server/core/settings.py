"""All settings come from POLYAXON_* variables; docs/operations/server.md lists them."""

import logging
import re
import secrets
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import environ
import yaml
from django.core.exceptions import ImproperlyConfigured

from polyaxon import __version__
from polyaxon.admission.profile import Profile
from polyaxon.backends import registry
from polyaxon.home import Home
from polyaxon.server.core.broker import parse_broker
from polyaxon.spec import quantities
from polyaxon.spec.attachments import Volume
from polyaxon.storage.address import Address
from polyaxon.storage.retention import parse_retention

Value = TypeVar("Value")

env = environ.Env()
env.prefix = "POLYAXON_"


def _parsed(name: str, parse: Callable[[Any], Value], default: object) -> Value:
    try:
        return parse(env.str(name, "") or default)
    except ValueError as error:
        raise ImproperlyConfigured(f"POLYAXON_{name}: {error}") from None


def _optional(name: str, parse: Callable[[Any], Value]) -> Value | None:
    return _parsed(name, parse, None) if env.str(name, "") else None


def _origin(written: str) -> str:
    parts = urlsplit(written.rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or any(parts[2:]):
        raise ValueError(f"{written!r} is not an address with no path, such as https://polyaxon.example.com")
    return parts.geturl()


HOME = Home.from_environment()
EMBEDDED = env.bool("EMBEDDED", False)

BACKEND = env.str("BACKEND", "") or registry.DEFAULT
if BACKEND not in registry.BACKENDS:
    raise ImproperlyConfigured(f"POLYAXON_BACKEND is {BACKEND!r}; it must be {' or '.join(registry.BACKENDS)}")
NAMESPACE = env.str("NAMESPACE", "") or "default"
DEFAULT_IMAGE = env.str("DEFAULT_IMAGE", "") or "python:3.11-slim"
GIT_IMAGE = env.str("GIT_IMAGE", "")
HELPER_IMAGE = env.str("HELPER_IMAGE", "") or "python:3.11-slim"
IMAGE_PULL_POLICY = env.str("IMAGE_PULL_POLICY", "") or None
JOB_API_URL = env.str("JOB_API_URL", "").rstrip("/") or None
OWN_ADDRESS: tuple[str, int] | None = None
"""The host and port of the embedded server, which sets this once it listens."""
NODE_LOSS_TIMEOUT = round(_parsed("NODE_LOSS_TIMEOUT", quantities.seconds, 60))
NETWORK_POLICIES = env.bool("NETWORK_POLICIES", False)
DETECT_PROXY = env.bool("DETECT_PROXY", False)
MAX_CODE_BYTES = _parsed("MAX_CODE_SIZE", quantities.size_in_bytes, "500M")
MAX_UPLOAD_BYTES = _parsed("MAX_UPLOAD_SIZE", quantities.size_in_bytes, "100G")
SUBMISSIONS_A_MINUTE = _parsed("SUBMISSIONS_A_MINUTE", int, 3000)
LOG_RETENTION = _optional("LOG_RETENTION", parse_retention)
OUTPUTS_RETENTION = _optional("OUTPUTS_RETENTION", parse_retention)
METRICS_TOKEN = env.str("METRICS_TOKEN", "") or None

OUTPUTS_VOLUME: Volume | None = None
if registry.BACKENDS[BACKEND].pods and (claim := env.str("OUTPUTS_CLAIM", "")):
    try:
        OUTPUTS_VOLUME = Volume(name=claim, pvc=claim, folder=env.str("OUTPUTS_FOLDER", "") or None)
    except ValueError:
        raise ImproperlyConfigured(
            "POLYAXON_OUTPUTS_CLAIM must be a claim's name, and POLYAXON_OUTPUTS_FOLDER an absolute path"
        ) from None

REGISTRY = env.str("REGISTRY", "").rstrip("/") or None
BUILDER_IMAGE = env.str("BUILDER_IMAGE", "") or "quay.io/buildah/stable:v1"
PRIVILEGED_BUILDS = env.bool("PRIVILEGED_BUILDS", False)
BUILDER_APPARMOR = env.str("BUILDER_APPARMOR", "") or "unconfined"
if not re.fullmatch(r"unconfined|runtime/default|localhost/\S+", BUILDER_APPARMOR):
    raise ImproperlyConfigured("POLYAXON_BUILDER_APPARMOR must be unconfined, runtime/default or localhost/NAME")

APP_DOMAIN = env.str("APP_DOMAIN", "") or ("localhost" if EMBEDDED else None)
SERVICE_IMAGES = {
    "notebook": env.str("NOTEBOOK_IMAGE", "") or "quay.io/jupyter/base-notebook:python-3.11",
    "tensorboard": env.str("TENSORBOARD_IMAGE", "") or "tensorflow/tensorflow:2.19.0",
}
IDLE_TIMEOUT = _parsed("IDLE_TIMEOUT", quantities.seconds, "2h")

PROFILE = Profile()
if profile_file := env.str("CLUSTER_PROFILE", ""):
    try:
        # With every value as text, a driver 1.10 and a label's "true" stay as they are written.
        PROFILE = Profile.model_validate(yaml.load(Path(profile_file).read_bytes(), yaml.BaseLoader) or {})
    except (OSError, yaml.YAMLError, ValueError) as error:
        raise ImproperlyConfigured(f"POLYAXON_CLUSTER_PROFILE: {' '.join(str(error).split())}") from None

_storage = urlsplit(env.str("STORAGE_URL", ""))
STORAGE_BUCKET = _parsed("STORAGE_URL", Address.parse, None) if _storage.scheme == "s3" else None
if not STORAGE_BUCKET and (_storage.scheme not in ("", "file") or _storage.netloc):
    raise ImproperlyConfigured(
        "POLYAXON_STORAGE_URL must be a folder or a bucket, such as file:///var/lib/polyaxon or s3://bucket/prefix"
    )
# Working copies are evicted, so they must not lie where a folder's only copies may be.
STORAGE_ROOT = HOME.path / ("working-copies" if STORAGE_BUCKET else _storage.path or "storage")

if not (SECRET_KEY := env.str("SECRET_KEY", "")):
    # A key made in the home would differ between processes, and each would refuse the others' jobs and sessions.
    if not EMBEDDED and (env.str("DATABASE_URL", "") or env.str("BROKER_URL", "")):
        raise ImproperlyConfigured(
            "POLYAXON_SECRET_KEY is not set. Make one with `openssl rand -hex 32`, and give it to every process."
        )
    SECRET_KEY = HOME.read_or_create("secret-key", lambda: secrets.token_urlsafe(48))

URL = _parsed("URL", _origin, "http://localhost:8000")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("ALLOWED_HOSTS", default=[])]
ALLOWED_HOSTS += [urlsplit(url).hostname for url in (URL, JOB_API_URL) if url]
if URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_SSL_HOST = urlsplit(URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^api/"]  # jobs call it from inside the cluster
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
SILENCED_SYSTEM_CHECKS = ["security.W021"]  # HSTS preloading is for the domain's owner to choose, and hard to undo

if database_url := env.str("DATABASE_URL", ""):
    if database_url.partition("://")[0] not in ("postgres", "postgresql", "sqlite"):
        raise ImproperlyConfigured("POLYAXON_DATABASE_URL must be such as postgres://USER:PASSWORD@HOST/DATABASE")
    _database = env.db_url_config(database_url)
else:
    HOME.make()
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME.path / "polyaxon.sqlite3"}
if _database["ENGINE"].endswith("sqlite3"):
    # A transaction that takes the write lock at its start waits its turn; one that upgrades to it fails at once.
    _database["OPTIONS"] = {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 30}
    CELERY_DB_REUSE_MAX = 10_000  # opening the file costs a task more than its queries do
else:
    # Each request and each task has a thread of its own, which without a pool would connect anew.
    _pool = {"min_size": 1, "max_size": 32, "timeout": 10, "reconnect_timeout": 5}
    _database["OPTIONS"] = {"connect_timeout": 5, "pool": _pool, **_database.get("OPTIONS", {})}
    _database["CONN_HEALTH_CHECKS"] = True
    _database["ENGINE"] = "polyaxon.server.core.postgresql"
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

IN_PROCESS_BROKER = not env.str("BROKER_URL", "")
BROKER = _parsed("BROKER_URL", parse_broker, "memory://localhost")
CELERY_BROKER_URL, CELERY_BROKER_USE_SSL = BROKER.url, BROKER.tls or False
CELERY_BROKER_TRANSPORT = "polyaxon.server.core.celery:Transport" if IN_PROCESS_BROKER else None
CELERY_BROKER_TRANSPORT_OPTIONS = BROKER.transport_options
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_IMPORTS = ["polyaxon.server.scheduler.tasks"]
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 0 if IN_PROCESS_BROKER else 4

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "polyaxon.server.accounts",
    "polyaxon.server.audit",
    "polyaxon.server.projects",
    "polyaxon.server.catalogue",
    "polyaxon.server.experiments",
    "polyaxon.server.registry",
    "polyaxon.server.metrics",
    "polyaxon.server.saved_views",
    "polyaxon.server.sweeps",
    "polyaxon.server.schedules",
    "polyaxon.server.integrations.mlflow",
    "polyaxon.server.transfer",
    "polyaxon.server.services",
    "polyaxon.server.ops",
    "polyaxon.server.scheduler",
    "polyaxon.server.web",
    "django.contrib.admin.apps.SimpleAdminConfig",  # last, so that our templates come before its own
]
MIDDLEWARE = [
    "polyaxon.server.ops.probes.probe_middleware",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "polyaxon.server.accounts.middleware.policy_headers",
    "polyaxon.server.accounts.middleware.host_check",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "polyaxon.server.accounts.middleware.scoped_cookies",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
APPEND_SLASH = False  # the redirect would turn a POST into a GET
ROOT_URLCONF = "polyaxon.server.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["polyaxon.server.web.templatetags.ui"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [("plotly", str(distribution("plotly").locate_file("plotly/package_data")))]
WHITENOISE_USE_FINDERS = True
WHITENOISE_ALLOW_ALL_ORIGINS = False
TIME_ZONE = "UTC"
USE_I18N = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024 * 1024

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "/login/"
SESSION_COOKIE_NAME = "polyaxon-session"
CSRF_COOKIE_NAME = "polyaxon-csrf"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "polyaxon.server.web.errors.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "polyaxon.server.api.authentication.UserToken",
        "polyaxon.server.api.authentication.BrowserSession",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["polyaxon.server.api.inputs.StorableJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "polyaxon.server.api.pagination.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "polyaxon.server.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "polyaxon.server.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Polyaxon platform",
    "VERSION": __version__,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LOG_FORMAT = env.str("LOG_FORMAT", "") or "plain"
if LOG_FORMAT not in ("plain", "json"):
    raise ImproperlyConfigured(f"POLYAXON_LOG_FORMAT is {LOG_FORMAT!r}; it must be plain or json")
logging.captureWarnings(LOG_FORMAT == "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "polyaxon.server.ops.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"polyaxon": {"level": "INFO"}, "django.request": {"level": "ERROR"}},
}

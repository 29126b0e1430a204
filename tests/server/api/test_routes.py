"""Every route that Django serves, and the apps' proxy, with every method and for every kind of caller."""

import hashlib
import io
import json
import re
import tarfile
from itertools import product

import pytest
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from polyaxon.agent.files.folder import Entry as File
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import issue_token, tokens_of
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.catalogue.models import Entry
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import files as model_files
from polyaxon.server.registry import logged as logged_models
from polyaxon.server.registry.registering import Source, register
from polyaxon.server.services import isolation, proxy
from tests.server.services.test_proxy import listen_on
from tests.support.apps import Browser, StandIn, serving
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")

CALLERS = ("anonymous", "outsider", "viewer", "member", "admin", "job")
METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
CSRF_TOKEN = "c" * 32

# The member submitted every run but {theirs}, which is the admin's. The job is one of {run}. Nobody is staff.
# method path                                             anonymous, outsider, viewer, member, admin, job
TABLE = """
GET    /healthz                                                      200 200 200 200 200 200
GET    /readyz                                                       200 200 200 200 200 200
GET    /metrics                                                      401 401 401 401 401 401
GET    /api/v1/schema/                                               200 200 200 200 200 200
GET    /api/v1/docs/                                                 200 200 200 200 200 200
GET    /api/v1/me/                                                   401 200 200 200 200 401
POST   /api/v1/me/password/                                          401 204 204 204 204 401
POST   /api/v1/me/login-link/                                        401 201 201 201 201 401
GET    /api/v1/tokens/                                               401 200 200 200 200 401
POST   /api/v1/tokens/                                               401 201 201 201 201 401
DELETE /api/v1/tokens/{members_token}/                               401 404 404 204 404 401
POST   /api/v1/users/                                                401 403 403 403 403 401
POST   /api/v1/users/viewer/invitation/                              401 403 403 403 403 401
GET    /api/v1/cluster/                                              401 200 200 200 200 401
POST   /api/v1/check/                                                401 200 200 200 200 401
GET    /api/v1/code/{digest}/                                        401 404 404 200 404 401
PUT    /api/v1/code/{digest}/                                        401 201 201 201 201 401
GET    /api/v1/catalogue/                                            401 200 200 200 200 401
GET    /api/v1/catalogue/volume/data/                                401 404 200 200 200 401
PUT    /api/v1/catalogue/volume/data/                                401 403 403 403 403 401
PATCH  /api/v1/catalogue/volume/data/                                401 403 403 403 403 401
DELETE /api/v1/catalogue/volume/data/                                401 403 403 403 403 401

GET    /api/v1/projects/                                             401 200 200 200 200 401
POST   /api/v1/projects/                                             401 201 201 201 201 401
GET    /api/v1/projects/team/                                        401 404 200 200 200 401
PATCH  /api/v1/projects/team/                                        401 404 403 403 200 401
DELETE /api/v1/projects/team/                                        401 404 403 403 202 401
GET    /api/v1/projects/team/members/                                401 404 200 200 200 401
POST   /api/v1/projects/team/members/                                401 404 403 403 201 401
PUT    /api/v1/projects/team/members/viewer/                         401 404 403 403 200 401
PATCH  /api/v1/projects/team/members/viewer/                         401 404 403 403 200 401
DELETE /api/v1/projects/team/members/viewer/                         401 404 204 403 204 401
GET    /api/v1/projects/team/audit/                                  401 404 403 403 200 401
GET    /api/v1/projects/team/experiments/                            401 404 200 200 200 401
POST   /api/v1/projects/team/experiments/                            401 404 403 201 201 401
GET    /api/v1/projects/team/experiments/csv/                        401 404 200 200 200 401
GET    /api/v1/projects/team/experiments/grouped/?group_by=lr        401 404 200 200 200 401
GET    /api/v1/projects/team/experiments/grouped/csv/?group_by=lr    401 404 200 200 200 401
GET    /api/v1/projects/team/experiments/columns/                    401 404 200 200 200 401
GET    /api/v1/projects/team/views/                                  401 404 200 200 200 401
POST   /api/v1/projects/team/views/                                  401 404 403 201 201 401
GET    /api/v1/projects/team/views/mine/                             401 404 200 200 200 401
PUT    /api/v1/projects/team/views/mine/                             401 404 403 200 200 401
PUT    /api/v1/projects/team/views/theirs/                           401 404 403 403 200 401
DELETE /api/v1/projects/team/views/mine/                             401 404 403 204 204 401
DELETE /api/v1/projects/team/views/theirs/                           401 404 403 403 204 401
POST   /api/v1/projects/team/dry-run/                                401 404 403 200 200 401
POST   /api/v1/projects/team/external-runs/                          401 404 403 201 201 401
POST   /api/v1/projects/team/import/runs/                            401 404 403 200 200 401
POST   /api/v1/projects/team/import/files/999/                       401 404 403 404 404 401

POST   /api/v1/experiments/move/                                     401 404 403 200 200 401
GET    /api/v1/experiments/                                          401 200 200 200 200 401
GET    /api/v1/experiments/csv/                                      401 200 200 200 200 401
GET    /api/v1/experiments/grouped/?group_by=lr                      401 200 200 200 200 401
GET    /api/v1/experiments/grouped/csv/?group_by=lr                  401 200 200 200 200 401
GET    /api/v1/experiments/bands/?ids={run}&name=a                   401 404 200 200 200 401
GET    /api/v1/experiments/{run}/importance/                         401 404 400 400 400 401
GET    /api/v1/experiments/columns/                                  401 200 200 200 200 401
GET    /api/v1/experiments/deletion-preview/?ids={run}               401 404 200 200 200 401
GET    /api/v1/experiments/{run}/                                    401 404 200 200 200 401
PATCH  /api/v1/experiments/{theirs}/                                 401 404 403 200 200 401
DELETE /api/v1/experiments/{run}/                                    401 404 403 202 202 401
DELETE /api/v1/experiments/{theirs}/                                 401 404 403 403 202 401
PUT    /api/v1/experiments/{run}/bookmark/                           401 404 204 204 204 401
DELETE /api/v1/experiments/{run}/bookmark/                           401 404 204 204 204 401
POST   /api/v1/experiments/{theirs}/stop/                            401 404 403 202 202 401
POST   /api/v1/experiments/{run}/suspend/                            401 404 403 202 202 401
POST   /api/v1/experiments/{run}/unsuspend/                          401 404 403 202 202 401
POST   /api/v1/experiments/{ended}/restart/                          401 404 403 201 201 401
POST   /api/v1/experiments/{notebook}/restart/                       401 404 403 201 403 401
POST   /api/v1/experiments/{ended}/resume/                           401 404 403 201 201 401
GET    /api/v1/experiments/{run}/jobs/                               401 404 200 200 200 401
GET    /api/v1/experiments/{run}/statuses/                           401 404 200 200 200 401
GET    /api/v1/experiments/{pipeline}/steps/                         401 404 200 200 200 401
GET    /api/v1/experiments/{schedule}/firings/                       401 404 200 200 200 401
POST   /api/v1/experiments/{schedule}/firings/                       401 404 403 202 202 401
GET    /api/v1/experiments/{run}/logs/                               401 404 200 200 200 401
GET    /api/v1/experiments/{run}/logs/download/                      401 404 200 200 200 401
GET    /api/v1/experiments/{run}/metrics/                            401 404 200 200 200 401
GET    /api/v1/experiments/{run}/curves/                             401 404 200 200 200 401
POST   /api/v1/experiments/{run}/tracking/                           401 404 403 204 204 204
POST   /api/v1/experiments/{theirs}/tracking/                        401 404 403 204 204 404
GET    /api/v1/experiments/{run}/environment/                        401 404 200 200 200 401
GET    /api/v1/experiments/{run}/diff/{ended}/                       401 404 200 200 200 401
GET    /api/v1/experiments/{run}/code/                               401 404 200 200 200 200
GET    /api/v1/experiments/{ended}/code/                             401 404 200 200 200 404
GET    /api/v1/experiments/{run}/outputs/                            401 404 200 200 200 200
GET    /api/v1/experiments/{external}/outputs/                       401 404 200 200 200 404
POST   /api/v1/experiments/{run}/outputs/?job=master-0               401 404 403 403 403 204
POST   /api/v1/experiments/{external}/outputs/?job=master-0          401 404 403 204 204 404
POST   /api/v1/experiments/{run}/outputs/marks/?job=master-0         401 404 403 403 403 200
GET    /api/v1/experiments/{run}/outputs/file/?path=a.txt            401 404 200 200 200 200
GET    /api/v1/experiments/{external}/outputs/file/?path=a.txt       401 404 200 200 200 404
GET    /api/v1/experiments/{run}/outputs/preview/?path=a.txt         401 404 200 200 200 200
GET    /api/v1/experiments/{external}/outputs/preview/?path=a.txt    401 404 200 200 200 404
GET    /api/v1/experiments/{run}/outputs/archive/                    401 404 200 200 200 200
GET    /api/v1/experiments/{external}/outputs/archive/               401 404 200 200 200 404
GET    /api/v1/experiments/{run}/outputs/table/?path=a.csv           401 404 200 200 200 200
GET    /api/v1/experiments/{external}/outputs/table/?path=a.csv      401 404 200 200 200 404
GET    /api/v1/experiments/{run}/outputs/sandbox/?path=a.html        401 404 200 200 200 200
GET    /api/v1/experiments/{external}/outputs/sandbox/?path=a.html   401 404 200 200 200 404
GET    /api/v1/experiments/{run}/media/                              401 404 200 200 200 200
GET    /api/v1/experiments/{external}/media/                         401 404 200 200 200 404
GET    /api/v1/experiments/{run}/media/files/                        401 404 200 200 200 200
GET    /api/v1/experiments/{external}/media/files/                   401 404 200 200 200 404
GET    /api/v1/experiments/{notebook}/app/                           401 404 403 200 403 401
GET    /api/v1/experiments/{board}/app/                              401 404 200 200 200 401
POST   /api/v1/experiments/{notebook}/link/                          401 404 403 201 403 401
POST   /api/v1/experiments/{board}/link/                             401 404 201 201 201 401
GET    /api/v1/experiments/{board}/tensorboard-runs/                 401 404 200 200 200 404

GET    /api/v1/models/                                               401 200 200 200 200 200
GET    /api/v1/models/?project=team                                  401 404 200 200 200 200
GET    /api/v1/models/resolve/?name=net                              401 404 200 200 200 200
GET    /api/v1/models/{model}/                                       401 404 200 200 200 200
PATCH  /api/v1/models/{model}/                                       401 404 403 200 200 403
DELETE /api/v1/models/{model}/                                       401 404 403 403 204 403
GET    /api/v1/model-versions/?model={model}                         401 404 200 200 200 200
POST   /api/v1/model-versions/                                       401 404 403 201 201 403
GET    /api/v1/model-versions/{version}/                             401 404 200 200 200 200
PATCH  /api/v1/model-versions/{their_version}/                       401 404 403 200 200 403
DELETE /api/v1/model-versions/{version}/                             401 404 403 204 204 403
DELETE /api/v1/model-versions/{their_version}/                       401 404 403 403 204 403
GET    /api/v1/model-versions/{version}/file/?path=a.txt             401 404 200 200 200 200
GET    /api/v1/model-versions/{version}/archive/                     401 404 200 200 200 200
GET    /api/v1/model-versions/{version}/code/                        401 404 200 200 200 200
GET    /api/v1/logged-models/?experiment={run}                       401 404 200 200 200 200
GET    /api/v1/logged-models/{logged}/archive/                       401 404 200 200 200 200

POST   /api/2.0/mlflow/experiments/create                            401 200 200 200 200 200
GET    /api/2.0/mlflow/experiments/get?experiment_id={project}       401 404 200 200 200 200
GET    /api/2.0/mlflow/experiments/get-by-name?experiment_name=team  401 404 200 200 200 200
POST   /api/2.0/mlflow/runs/create                                   401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/update                                   401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/log-batch                                401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/log-metric                               401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/log-parameter                            401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/log-inputs                               401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/set-tag                                  401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/delete-tag                               401 404 403 200 200 200
GET    /api/2.0/mlflow/runs/get?run_id={uuid}                        401 404 200 200 200 200
GET    /api/2.0/mlflow/runs/get?run_id={external_uuid}              401 404 200 200 200 200
GET    /api/2.0/mlflow/metrics/get-history?run_id={uuid}&metric_key=a  401 404 200 200 200 200
GET    /api/2.0/mlflow/artifacts/list?run_id={uuid}                  401 404 200 200 200 200
GET    /api/2.0/mlflow-artifacts/artifacts?path={uuid}               401 404 200 200 200 200
GET    /api/2.0/mlflow-artifacts/artifacts/{uuid}/a.txt              401 404 200 200 200 200
PUT    /api/2.0/mlflow-artifacts/artifacts/{uuid}/b.txt              401 404 403 403 403 200
PUT    /api/2.0/mlflow-artifacts/artifacts/{external_uuid}/b.txt     401 404 403 200 200 403
DELETE /api/2.0/mlflow-artifacts/artifacts/{uuid}/a.txt             401 404 403 403 403 200
DELETE /api/2.0/mlflow-artifacts/artifacts/{external_uuid}/         401 404 403 200 200 403
POST   /api/2.0/mlflow/runs/log-model                               401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/delete                                  401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/restore                                 401 404 403 200 200 200
POST   /api/2.0/mlflow/runs/search                                  401 200 200 200 200 200
GET    /api/2.0/mlflow/experiments/search?max_results=9             401 200 200 200 200 200
POST   /api/2.0/mlflow/experiments/search                           401 200 200 200 200 200
POST   /api/2.0/mlflow/experiments/update                           401 404 403 403 200 403
POST   /api/2.0/mlflow/experiments/delete                           401 404 403 403 200 403
POST   /api/2.0/mlflow/experiments/restore                          401 404 403 403 404 403
POST   /api/2.0/mlflow/experiments/set-experiment-tag               401 404 403 200 200 200
POST   /api/2.0/mlflow/experiments/delete-experiment-tag            401 404 403 200 200 200
GET    /api/2.0/mlflow/metrics/get-history-bulk-interval?{histories}  401 404 200 200 200 200
GET    /ajax-api/2.0/mlflow/metrics/get-history-bulk-interval?{histories}  401 404 200 200 200 200
GET    /ajax-api/2.0/mlflow/metrics/get-history-bulk?{histories}    401 404 200 200 200 200
GET    /mlflow/experiments/{project}/runs/{uuid}/                   302 404 302 302 302 302
GET    /api/2.0/mlflow/traces                                       404 404 404 404 404 404

POST   /api/2.0/mlflow/runs/outputs                                  401 404 403 200 200 200
POST   /api/2.0/mlflow/logged-models                                 401 404 403 200 200 200
POST   /api/2.0/mlflow/logged-models/search                          401 200 200 200 200 200
GET    /api/2.0/mlflow/logged-models/{logged}                        401 404 200 200 200 200
PATCH  /api/2.0/mlflow/logged-models/{logged}                        401 404 403 200 200 200
DELETE /api/2.0/mlflow/logged-models/{logged}                        401 404 403 200 200 200
POST   /api/2.0/mlflow/logged-models/{logged}/params                 401 404 403 200 200 200
PATCH  /api/2.0/mlflow/logged-models/{logged}/tags                   401 404 403 200 200 200
DELETE /api/2.0/mlflow/logged-models/{logged}/tags/a                 401 404 403 200 200 200
GET    /api/2.0/mlflow/logged-models/{logged}/artifacts/directories  401 404 200 200 200 200
GET    /api/2.0/mlflow-artifacts/artifacts?path=models/{logged}/artifacts   401 404 200 200 200 200
GET    /api/2.0/mlflow-artifacts/artifacts/models/{logged}/artifacts/a.txt  401 404 200 200 200 200
PUT    /api/2.0/mlflow-artifacts/artifacts/models/{logged}/artifacts/b.txt  401 404 403 200 200 200
DELETE /api/2.0/mlflow-artifacts/artifacts/models/{logged}/artifacts/a.txt  401 404 403 200 200 200
POST   /api/2.0/mlflow/registered-models/create                      401 200 400 400 400 400
GET    /api/2.0/mlflow/registered-models/get?name=net                401 404 200 200 200 200
GET    /api/2.0/mlflow/registered-models/search                      401 200 200 200 200 200
PATCH  /api/2.0/mlflow/registered-models/update                      401 404 403 200 200 200
POST   /api/2.0/mlflow/registered-models/rename                      401 404 403 200 200 200
DELETE /api/2.0/mlflow/registered-models/delete                      401 404 403 403 200 403
POST   /api/2.0/mlflow/registered-models/set-tag                     401 404 403 200 200 200
DELETE /api/2.0/mlflow/registered-models/delete-tag                  401 404 403 200 200 200
GET    /api/2.0/mlflow/registered-models/get-latest-versions?name=net  401 404 200 200 200 200
POST   /api/2.0/mlflow/registered-models/get-latest-versions         401 404 200 200 200 200
GET    /api/2.0/mlflow/registered-models/alias?name=net&alias=latest 401 404 200 200 200 200
POST   /api/2.0/mlflow/registered-models/alias                       401 404 403 200 200 200
DELETE /api/2.0/mlflow/registered-models/alias                       401 404 403 200 200 200
POST   /api/2.0/mlflow/model-versions/create                         401 404 403 200 200 200
GET    /api/2.0/mlflow/model-versions/get?name=net&version=1         401 404 200 200 200 200
GET    /api/2.0/mlflow/model-versions/get-download-uri?name=net&version=1  401 404 200 200 200 200
GET    /api/2.0/mlflow/model-versions/search                         401 200 200 200 200 200
PATCH  /api/2.0/mlflow/model-versions/update                         401 404 403 200 200 200
POST   /api/2.0/mlflow/model-versions/transition-stage               401 404 403 200 200 200
DELETE /api/2.0/mlflow/model-versions/delete                         401 404 403 200 200 200
POST   /api/2.0/mlflow/model-versions/set-tag                        401 404 403 200 200 200
DELETE /api/2.0/mlflow/model-versions/delete-tag                     401 404 403 200 200 200

GET    /login/                                                       200 302 302 302 302 200
POST   /login/                                                       200 200 200 200 200 200
POST   /logout/                                                      302 302 302 302 302 302
GET    /                                                             302 200 200 200 200 302
GET    /experiments/                                                 302 200 200 200 200 302
GET    /projects/team/                                               302 404 200 200 200 302
GET    /projects/team/settings/                                      302 404 200 200 200 302
GET    /experiments/{run}/                                           302 404 200 200 200 302
GET    /experiments/{run}/logs/                                      302 404 200 200 200 302
GET    /experiments/{run}/charts/                                    302 404 200 200 200 302
GET    /experiments/{run}/outputs/                                   302 404 200 200 200 302
GET    /experiments/{run}/spec/                                      302 404 200 200 200 302
GET    /experiments/{run}/media/                                     302 404 200 200 200 302
GET    /compare/?ids={run},{ended}                                   302 200 200 200 200 302
GET    /models/                                                      302 200 200 200 200 302
GET    /projects/team/models/                                        302 404 200 200 200 302
GET    /models/{model}/                                              302 404 200 200 200 302
GET    /models/{model}/versions/1/                                   302 404 200 200 200 302
GET    /cluster/                                                     302 200 200 200 200 302
GET    /new/                                                         302 200 200 200 200 302
GET    /notebooks/                                                   302 200 200 200 200 302
GET    /account/                                                     302 200 200 200 200 302
GET    /admin/login/                                                 302 403 403 403 403 302
GET    /admin/logout/                                                302 302 302 302 302 302
"""
# Whatever the method.
PROXY = {"notebook": [401, 404, 403, 200, 403, 401], "board": [401, 404, 200, 200, 200, 401]}
ADMIN_MODELS = ["accounts/user", "accounts/token", "projects/project", "catalogue/entry", "audit/event"]
ADMIN_MODELS += ["experiments/experiment", "experiments/job", "registry/registeredmodel", "registry/modelversion"]
MODEL_PAGES = ["", "add/", "1/", "1/change/", "1/history/", "1/delete/"]
FOR_STAFF = [
    *("", "password_change/", "password_change/done/", "jsi18n/", "accounts/"),
    *(f"{model}/{page}" for model in ADMIN_MODELS for page in MODEL_PAGES),
]

SECRET = "confidential"
"""The name of every run, which no answer to a stranger may hold."""
FILE = polyaxonfile("true", name=SECRET)


@pytest.mark.slow
@pytest.mark.timeout(900)  # some 7,000 requests
@pytest.mark.django_db(transaction=True)
def test_every_route_answers_every_caller_as_the_table_says(world):
    table, for_staff = world.table(), [f"/admin/{page}" for page in FOR_STAFF]
    known = {route_of(path) for path in [*(path for _, path in table), *for_staff]}
    assert set(routes(get_resolver())) - known == set(), "these routes are not in the table"

    wrong = [*listed(world, table), *unlisted(world, table), *admin(world, for_staff), *apps(world)]

    assert not wrong, "\n".join(map(str, wrong))


def test_no_change_is_made_with_a_session_but_without_its_csrf_token(world):
    changes = [(method, path) for method, path in world.table() if method != "GET"]

    answers = {change: world.ask("admin", *change, "session", csrf_token="") for change in changes}

    assert [change for change, answer in answers.items() if b"CSRF" not in answer.content] == []
    assert {answer.status_code for answer in answers.values()} == {403}


def listed(world, table):
    for (method, path), expected in table.items():
        for way in ("token", "session") if path.startswith("/api/") else ("session",):
            if (found := world.outcomes(method, path, way)) != expected:
                yield method, path, way, found


def unlisted(world, table):
    """Any other method is refused. HEAD may answer as GET does, and OPTIONS only describes the route."""
    known = {(method, route_of(path)) for method, path in table}
    gets_last = sorted(table, key=lambda row: row[0] == "GET")
    for route, path in {route_of(path): path for _, path in gets_last}.items():
        reading = table.get(("GET", path), [None] * len(CALLERS))
        for method in (method for method in METHODS if (method, route) not in known):
            for caller, status, of_get in zip(CALLERS, world.outcomes(method, path, "session"), reading, strict=True):
                as_get = status == of_get and (method == "HEAD" or status != 200)
                if not (status in (401, 405) or as_get or (method, status) == ("OPTIONS", 200)):
                    yield method, path, caller, status


def admin(world, paths):
    for path, method, caller in product(paths, METHODS, CALLERS):
        if not (answer := world.ask(caller, method, path, "session")).get("Location", "").startswith("/admin/login/"):
            yield method, path, caller, answer.status_code


def apps(world):
    with serving(proxy.ServiceProxy(get_asgi_application()), stand_in := StandIn()) as port:
        for app, expected in PROXY.items():
            listen_on(Experiment.objects.get(pk=world.names[app]), stand_in.port)
            with Browser(f"http://{world.names[app]}.apps.test/", port).http as http:
                for method, path in product(METHODS, ["/", isolation.ENTRANCE]):
                    found = [http.request(method, path, headers=world.headers[one]).status_code for one in CALLERS]
                    if found != [302 if (path, status) == (isolation.ENTRANCE, 200) else status for status in expected]:
                        yield method, path, app, found


def routes(resolver, prefix=""):
    for entry in resolver.url_patterns:
        route = URLResolver._join_route(prefix, str(entry.pattern))
        yield from routes(entry, route) if isinstance(entry, URLResolver) else [route]


def route_of(path):
    return resolve(path.partition("?")[0]).route


@pytest.fixture
def world(settings):
    settings.APP_DOMAIN, settings.JOB_API_URL = "apps.test", "http://127.0.0.1:1"
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # for speed
    return World()


class World:
    def __init__(self):
        self._client = Client(enforce_csrf_checks=True, raise_request_exception=False)
        users = {name: User.objects.create_user(name) for name in CALLERS[1:-1]}
        self.headers = {name: {"Authorization": f"Bearer {issue_token(user)}"} for name, user in users.items()}
        self.cookies = {name: signed_in_cookies(user) for name, user in users.items()}
        project = Project.objects.create(name="team", owner=users["admin"])
        for role in ("viewer", "member"):
            project.memberships.create(user=users[role], role=role)
        for view, author in (("mine", "member"), ("theirs", "admin")):
            project.views.create(name=view, user=users[author], settings={"query": f"name:{SECRET}"})
        project.granted.add(Entry.objects.create(kind="volume", name="data", location={"pvc": "data"}))

        digest = hashlib.sha256(code := archive("w:gz")).hexdigest()
        assert self._client.put(f"/api/v1/code/{digest}/", code, headers=self.headers["member"]).status_code == 201
        runs = {name: self._make("experiments", content=FILE, code=digest) for name in ("run", "ended")}
        runs["theirs"] = self._make("experiments", "admin", content=FILE)
        runs["external"] = self._make("external-runs")
        runs["notebook"] = self._make("experiments", content="{version: 1, kind: notebook}")
        runs["pipeline"] = self._make(
            "experiments", content="{version: 1, kind: pipeline, steps: {a: {run: {cmd: x}}}}"
        )
        runs["schedule"] = self._make("experiments", content=FILE, overrides=["schedule: {every: 1d}"])
        board = {"version": 1, "kind": "tensorboard", "environment": {"outputs": {"experiments": [runs["run"].pk]}}}
        runs["board"] = self._make("experiments", content=json.dumps(board))
        Experiment.objects.update(status="running", progress={"on_backend": True})
        Experiment.objects.filter(pk=runs["ended"].pk).update(status="succeeded", progress={})
        self._stores = [store_of(runs[name].outputs) for name in ("run", "external")]
        self._put_files()

        self.headers |= {"anonymous": {}, "job": {"Authorization": f"Bearer {job_token(runs['run'])}"}}
        self.names = {name: run.pk for name, run in runs.items()} | {
            "project": project.pk,
            "digest": digest,
            "uuid": runs["run"].uuid.hex,
            "external_uuid": runs["external"].uuid.hex,
            "histories": f"run_id={runs['run'].uuid.hex}&run_ids={runs['run'].uuid.hex}&metric_key=a",
            "members_token": tokens_of(users["member"]).get().pk,
        }
        self.names |= models_of(runs["run"], users)
        logged = {"run_id": self.names["uuid"], "experiment_id": str(project.pk), "key": "a", "value": "1"}
        for route in ("runs/set-tag", "experiments/set-experiment-tag"):
            self._client.post(f"/api/2.0/mlflow/{route}", logged, "application/json", headers=self.headers["member"])
        of_models = {"source_run_id": logged["run_id"], "status": "LOGGED_MODEL_READY"}
        of_registry = {"name": "net", "new_name": "new", "version": "1", "alias": "best", "stage": "Staging"}
        old_model = {"run_id": logged["run_id"], "artifact_path": "m", "utc_time_created": "", "flavors": {}}
        self._bodies = {
            "/mlflow/logged-models": logged | of_models | {"experiment_ids": [str(project.pk)]},
            "/mlflow/(registered-models|model-versions)/": logged | of_registry | {"source": "models:/net/1"},
            "/mlflow/.*/search": {"experiment_ids": [str(project.pk)], "max_results": 9},
            "/mlflow/": {**logged, "name": "new", "new_name": "new", "model_json": json.dumps(old_model)},
            "/model-versions/$": {"name": "net", "experiment": runs["run"].pk},
            "/model(s|-versions)/": {"description": "new"},
            "/import/": {"records": []},
            "/move/": {"ids": [runs["ended"].pk], "project": "team"},
            "/code/": code,
            "/marks/": {"saved_until": 1, "removed_at": 0, "has_ended": False, "removals": []},
            "/outputs/": archive("w"),
            "/tracking/": b'{"metrics": {"a": 1}}\n',
            "/(experiments|dry-run|check)/$": {"content": FILE},
            "/(projects|tokens|views)/$": {"name": "new"},
            "/team/$": {"description": "new"},
            "/members/$": {"username": "outsider", "role": "admin"},
            "/members/viewer/": {"role": "admin"},
            "/catalogue/": {"location": {"pvc": "other"}},
            "/password/": {"new_password": "long enough to be taken"},
            "": {},
        }

    def table(self):
        rows = (line.split() for line in TABLE.format(**self.names).splitlines() if line)
        return {(method, path): list(map(int, outcomes)) for method, path, *outcomes in rows}

    def outcomes(self, method, path, way):
        answers = {caller: self.ask(caller, method, path, way) for caller in CALLERS}
        for stranger in ("anonymous", "outsider"):
            assert answers[stranger].streaming or SECRET.encode() not in answers[stranger].content, (stranger, path)
        return [answer.status_code for answer in answers.values()]

    def ask(self, caller, method, path, way, csrf_token=CSRF_TOKEN):
        """What it changes in the database is undone, and the outputs that it deletes are put back."""
        (client := self._client).cookies.clear()
        client.cookies.load({settings.CSRF_COOKIE_NAME: CSRF_TOKEN})
        if has_session := way == "session" and caller in self.cookies:
            client.cookies.load(self.cookies[caller])
        body = next(body for pattern, body in self._bodies.items() if re.search(pattern, path))
        sent = b"" if method in METHODS[:3] else body if isinstance(body, bytes) else json.dumps(body)
        headers = {"X-CSRFToken": csrf_token} | ({} if has_session else self.headers[caller])
        with transaction.atomic():
            answer = client.generic(method, path, sent, "application/json", headers=headers)
            transaction.set_rollback(True)
        if method == "DELETE" and answer.status_code == 200:
            self._put_files()
        return answer

    def _put_files(self):
        for store, path in product(self._stores, ("a.txt", "a.csv", "a.html")):
            store.put(File(path, 1), io.BytesIO(b"a"))

    def _make(self, route, user="member", **body):
        path = f"/api/v1/projects/team/{route}/"
        answer = self._client.post(path, {"name": SECRET, **body}, "application/json", headers=self.headers[user])
        assert answer.status_code == 201, answer.json()
        return Experiment.objects.get(pk=answer.json()["id"])


def models_of(run, users):
    """The member's model has a version of the member's, and one of the admin's."""
    own, theirs = (
        register(users[name], run.project, "net", Source(run), description=SECRET) for name in ("member", "admin")
    )
    saved = logged_models.create(run.user, run.project, str(run.project_id), SECRET, run=run, model_tags={"a": "1"})
    model_files.put(saved, "a.txt", io.BytesIO(b"a"), 1)
    return {"model": own.model_id, "version": own.pk, "their_version": theirs.pk, "logged": saved.pk}


def signed_in_cookies(user):
    (client := Client()).force_login(user)
    return {name: cookie.value for name, cookie in client.cookies.items()}


def archive(mode):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as tar:
        tar.addfile(tarfile.TarInfo("empty.txt"))
    return packed.getvalue()

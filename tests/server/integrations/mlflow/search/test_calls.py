"""Searches through MLflow's protocol. `--postgres` holds PostgreSQL to the same answers."""

import base64
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from rest_framework.test import APIClient

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import external
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.lists import filtering, ordering
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Membership, Project, Role
from tests.server.tracked import log, report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

ROOT = "/api/2.0/mlflow"
LONG = "x" * 200


def post(client, route, code=200, **fields):
    response = client.post(f"{ROOT}/{route}", json.dumps(fields), content_type="application/json")
    assert response.status_code == code, response.json()
    return response.json()


def pairs(mapping):
    return [{"key": key, "value": value} for key, value in mapping.items()]


def create(client, name, start=1000, experiment="0", metrics=None, params=None, tags=None):
    made = post(client, "runs/create", experiment_id=experiment, run_name=name, start_time=start)
    run = made["run"]["info"]["run_id"]
    points = [point | {"timestamp": 1} for point in pairs(metrics or {})]
    post(client, "runs/log-batch", run_id=run, metrics=points, params=pairs(params or {}), tags=pairs(tags or {}))
    return run


def search(client, text="", *order, **fields):
    """Returns the runs of all pages."""
    fields, found = {"experiment_ids": ["0"], "filter": text, "order_by": order} | fields, []
    while True:
        page = post(client, "runs/search", **fields)
        found += page.get("runs", [])
        if "next_page_token" not in page:
            return found
        assert len(page["runs"]) == fields["max_results"]
        fields["page_token"] = page["next_page_token"]


def names(client, text="", *order, **fields):
    return " ".join(run["info"]["run_name"] for run in search(client, text, *order, **fields))


def check(client, expected):
    assert {text: names(client, text, "run_name") for text in expected} == expected


def as_job(experiment):
    Experiment.objects.filter(pk=experiment.pk).update(progress={"on_backend": True}, status="running")
    return APIClient(headers={"Authorization": f"Bearer {job_token(experiment)}:master-0"})


def test_a_metric_is_its_value_at_the_highest_step_and_nan_is_only_unequal(ada):
    for name, value in {"a": 0, "b": 0.5, "inf": "Infinity", "nan": "NaN"}.items():
        run = create(ada, name, metrics={"loss": value})
        post(ada, "runs/log-metric", run_id=run, key="loss", value=9, step=-1, timestamp=2)
    create(ada, "none")

    check(ada, {
        "metrics.loss = 0": "a", "metrics.loss != 0": "b inf nan", "metrics.loss > 1": "inf", "metrics.loss = 9": "",
        "metrics.loss <= 0.5 and metrics.loss >= 0.5": "b", "metrics.loss < 1e999": "a b", "metrics.other != 0": "",
    })  # fmt: skip


@pytest.mark.parametrize("family", ["params", "tags"])
def test_params_and_tags_are_compared_as_the_text_that_was_logged(ada, family):
    values = {"a": "1", "b": "1.0", "c": "Éa%[*]?\\", "d": "", "e": f"{LONG}1", "f": f"{LONG}2", "g": "True"}
    for name, value in values.items():
        create(ada, name, **{family: {"k": value}})
    create(ada, "z")

    check(ada, {f"{family}.k {text}": found for text, found in {
        "= '1'": "a", "= '1.0'": "b", "= ''": "d", "= 'True'": "g", "= 'true'": "", f"= '{LONG}'": "",
        f"= '{LONG}2'": "f",
        "!= '1'": "b c d e f g", "IS NULL": "z", "IS NOT NULL": "a b c d e f g", "LIKE '%'": "a b c d e f g",
        "LIKE '%1'": "a e", "LIKE '_'": "a", "LIKE 'éA%'": "", "ILIKE 'éA%'": "c", "LIKE '%[*]?\\'": "c",
        "LIKE '*'": "", "LIKE '?'": "", "ILIKE 'TRUE'": "g",
    }.items()})  # fmt: skip


def test_attributes_are_compared_as_they_are_shown(ada):
    first, second, third = create(ada, "a", 1000), create(ada, "b" * 300, 1001), create(ada, "c", 1002)
    post(ada, "runs/update", run_id=first, status="FINISHED", end_time=2000)
    post(ada, "runs/update", run_id=third, status="FAILED", end_time=3000)
    long = "b" * 300

    check(ada, {
        "status = 'FINISHED'": "a", "status = 'RUNNING'": long, "status != 'FAILED'": f"a {long}", "status = 'x'": "",
        "status ILIKE 'f%'": "a c", "user_id = 'ada' and run_name = 'c'": "c", f"run_name = '{long}'": long,
        "tags.mlflow.runName LIKE '_'": "a c", "tags.mlflow.runName IS NULL": "", "created = 1001": long,
        "start_time > 1000.5": f"{long} c", "start_time <= 1000.5": "a", "start_time = 1000.5": "",
        "start_time < 1e999 and start_time > -1e30": f"a {long} c", "end_time != 2000": "c",
        f"run_id = '{second}'": long, f"run_id IN ('{first}', '{third}', 'x')": "a c", "run_id = 'x'": "",
        f"run_id NOT IN ('{first}', 'x')": f"{long} c", "run_id != 'x'": f"a {long} c",
        f"run_id LIKE '{first[:20]}%'": "a", f"artifact_uri LIKE '%/{third}'": "c",
    })  # fmt: skip


def test_each_comparison_of_a_dataset_may_hold_for_another_of_the_runs_datasets(ada):
    def use(run, name, **tags):
        dataset = {"name": name, "digest": name[0], "source_type": "code", "source": "{}"}
        tags = pairs({f"mlflow.data.{key}": value for key, value in tags.items()})
        post(ada, "runs/log-inputs", run_id=run, datasets=[{"dataset": dataset, "tags": tags}])

    both, plain, _ = (create(ada, name) for name in ("both", "plain", "none"))
    use(both, "iris", context="train"), use(both, "wine", context="eval"), use(plain, "iris")

    check(ada, {
        "datasets.name = 'iris'": "both plain", "datasets.name != 'iris'": "both",
        "datasets.digest IN ('w', 'x')": "both",
        "datasets.name = 'iris' and datasets.context = 'eval'": "both", "datasets.context NOT IN ('train')": "both",
    })  # fmt: skip


@pytest.mark.parametrize(("scan", "candidates"), [(1, 0), (2, 3), (5000, 2000)])
def test_nan_comes_after_numbers_and_before_nothing_and_ties_go_by_the_latest_start(ada, monkeypatch, scan, candidates):
    monkeypatch.setattr(ordering, "MAX_INDEX_SCAN", scan)
    monkeypatch.setattr(filtering, "MAX_CANDIDATES", candidates)
    rows = {
        "a": (1, "10"), "b": ("NaN", "9"), "c": (None, f"{LONG}b"), "d": (1, "10"), "e": ("-Infinity", f"{LONG}a"),
        "f": ("NaN", None), "g": (2, "Z"), "h": (1, "10"),
    }  # fmt: skip
    for start, (name, (value, text)) in enumerate(rows.items()):
        texts = {"k": text} if text else {}
        create(ada, name, start, metrics={"m": value} if value else {}, params=texts, tags=texts)
    expected = {
        (): "hgfedcba",
        ("metrics.m",): "ehdagfbc",
        ("metrics.m DESC", "created"): "gadhebfc",
        ("metrics.m DESC", "params.k"): "ghdaebfc",
        ("params.k",): "hdabgecf",
        ("tags.k DESC",): "cegbhdaf",
        ("status", "end_time", "run_name DESC"): "hgfedcba",
    }

    for order, found in expected.items():
        assert names(ada, "", *order, max_results=1) == " ".join(found), order
        assert names(ada, "params.k != 'Z'", *order, max_results=2) == " ".join(n for n in found if n not in "fg")


def test_runs_that_started_together_are_ordered_by_id(ada):
    ids = sorted(create(ada, name) for name in "abcde")

    assert [run["info"]["run_id"] for run in search(ada, max_results=2)] == ids
    assert [run["info"]["run_id"] for run in search(ada, "", "run_id DESC", max_results=2)] == ids[::-1]


def test_view_types_choose_among_deleted_runs_and_deleting_between_pages_skips_none(ada):
    ids = [create(ada, name, start) for start, name in enumerate("abcd")]
    first = post(ada, "runs/search", experiment_ids=["0"], max_results=2)
    for run in ids[2:]:
        post(ada, "runs/delete", run_id=run)

    assert names(ada, page_token=first["next_page_token"]) == names(ada) == "b a"
    assert names(ada, run_view_type="DELETED_ONLY") == names(ada, run_view_type=2) == "d c"
    assert names(ada, run_view_type="ALL") == "d c b a"


def test_runs_of_the_platform_and_of_its_own_tracking_are_found(ada, submit):
    tracked = external.begin(User.objects.get_or_create(username="ada")[0], "ada", name="tracked")
    report(tracked, {"params": {"optim": {"lr": 0.1}, "fused": True}})
    log(tracked, loss=0.3)
    log(submit(name="launched", params={"optim": {"lr": 0.2}}), loss=0.1)
    unnamed = submit()

    check(ada, {
        "params.optim.lr = '0.1' and params.fused = 'True'": "tracked", "params.optim IS NOT NULL": "",
        "status = 'SCHEDULED' and metrics.loss < 1": "launched",
        f"run_name = 'experiment-{unnamed.pk}'": f"experiment-{unnamed.pk}",
    })  # fmt: skip
    best = search(ada, "", "metrics.loss")[0]
    assert best == ada.get(f"{ROOT}/runs/get", {"run_id": best["info"]["run_id"]}).json()["run"]
    assert best["data"]["params"] == pairs({"optim.lr": "0.2"})


def test_a_param_that_a_job_logs_in_another_spelling_is_found_by_that(ada, submit):
    run = create(as_job(submit(params={"lr": 2.0})), "job", None, params={"lr": "2"})
    create(ada, "other", params={"lr": "2.0"}), create(ada, "none")

    check(ada, {
        "params.lr = '2'": "job", "params.lr = '2.0'": "other", "params.lr != '2.0'": "job",
        "params.lr IS NULL": "none",
        "params.lr IS NOT NULL": "job other", f"run_id = '{run}'": "job", f"run_id != '{run}'": "none other",
    })  # fmt: skip
    assert names(ada, "", "params.lr DESC", max_results=1) == "other job none"


def test_a_caller_finds_only_what_it_may_read_and_a_job_only_its_project(ada, outsider, submit):
    create(ada, "earlier")
    secret = post(ada, "experiments/create", name="secret")["experiment_id"]
    create(ada, "hidden", experiment=secret)
    job = as_job(submit(name="asking"))
    inner = post(job, "experiments/create", name="inner")["experiment_id"]
    every = {"experiment_ids": [str(Project.objects.get(name="ada").pk), secret, inner, "987654"]}

    def experiments(client):
        return [one["name"] for one in post(client, "experiments/search", order_by=["name"]).get("experiments", [])]

    assert (names(outsider, **every), experiments(outsider)) == ("", [])
    assert (names(job, **every), names(job), experiments(job)) == ("earlier", "earlier", ["ada", "inner"])
    assert names(job, experiment_ids=[secret]) == names(ada, experiment_ids=[inner]) == ""
    assert names(ada, "", "run_name", **every) == "asking earlier hidden"
    Membership.objects.create(project_id=secret, user=User.objects.get(username="mallory"), role=Role.VIEWER)
    assert (names(outsider, **every), experiments(outsider)) == ("hidden", ["secret"])
    assert post(APIClient(), "runs/search", 401, **every)["error_code"] == "UNAUTHENTICATED"


def test_experiments_are_filtered_ordered_and_paged(ada):
    ids = [post(ada, "experiments/create", name=name, tags=pairs({"t": name}))["experiment_id"] for name in "bCa"]
    post(ada, "experiments/delete", experiment_id=post(ada, "experiments/create", name="gone")["experiment_id"])

    def found(**fields):
        page = ada.get(f"{ROOT}/experiments/search", fields).json()
        rest = found(**fields | {"page_token": page["next_page_token"]}) if "next_page_token" in page else []
        return [one["name"] for one in page.get("experiments", [])] + rest

    assert found(max_results=2) == ["a", "C", "b"]
    assert found(order_by=["name DESC", "creation_time"], view_type="ALL") == ["gone", "b", "a", "C"]
    assert found(view_type="DELETED_ONLY") == found(filter="tags.t IS NULL", view_type="ALL") == ["gone"]
    assert found(filter="name ILIKE 'c' and creation_time > 0") == found(filter="tags.t = 'C'") == ["C"]
    assert found(filter=f"experiment_id NOT IN ('{ids[0]}', '{ids[2]}')") == ["C"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"filter": "params.lr > 0.1"}, "Invalid filter at character 11, in `params.lr > 0.1`: this takes no `>`"),
        ({"filter": 7}, "filter is not text"),
        ({"filter": "tags.a = '\ud800'"}, "leave it out"),
        ({"order_by": ["metrics.a sideways"]}, "Invalid order_by at character 11"),
        ({"order_by": [{}, 1]}, "order_by is not a list of texts"),
        ({"max_results": 0}, "from 1 to 50,000"),
        ({"max_results": 50_001}, "from 1 to 50,000"),
        ({"run_view_type": "SOME"}, "one of ACTIVE_ONLY"),
        ({"experiment_ids": ["mnist"]}, "not 'mnist'"),
        ({"experiment_ids": ["1"] * 10_001}, "at most 10,000"),
        ({"page_token": "é"}, "not from this search"),
        ({"page_token": ["a"]}, "not from this search"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(ada, fields, words):
    refusal = post(ada, "runs/search", 400, **fields)

    assert refusal["error_code"] == "INVALID_PARAMETER_VALUE"
    assert words in refusal["message"]


def test_a_page_token_that_was_changed_or_is_of_another_order_is_refused(ada):
    create(ada, "a"), create(ada, "b")
    token = post(ada, "runs/search", experiment_ids=["0"], max_results=1)["next_page_token"]
    stamp, start, run, pk = json.loads(base64.urlsafe_b64decode(token))

    post(ada, "runs/search", 400, page_token=token, order_by=["start_time"])
    post(ada, "experiments/search", 400, page_token=token)
    for place in ([stamp, start, "x", pk], [stamp, None, run, pk], [stamp, start, run, 10**30], [stamp], {"a": 1}):
        post(ada, "runs/search", 400, page_token=base64.urlsafe_b64encode(json.dumps(place).encode()).decode())


def test_the_largest_searches_are_answered(ada):
    run = create(ada, "a", metrics={"m": 1}, params={"p": "a" * 6000}, tags={"t": "1"})
    many = ", ".join(f"'{number:032x}'" for number in range(9999))
    order = [f"{family}.{key}" for family in ("metrics", "params", "tags") for key in "mpt"]

    assert names(ada, "metrics.m > 0 and params.p != '' and tags.t = '1' and status = 'RUNNING' " * 25, *order) == "a"
    assert names(ada, f"run_id IN ({many}, '{run}')", experiment_ids=list(map(str, range(10_000)))) == "a"
    assert names(ada, f"params.p ILIKE '{'%A' * 499}%b'") == ""


def test_a_page_costs_as_many_queries_however_many_runs_it_has(ada):
    def queries():
        with CaptureQueriesContext(connection) as made:
            found = search(ada, "metrics.m > 0 and params.p = '1' and tags.t = '1'", "metrics.m")
        return len(found), len(made)

    create(ada, "a", metrics={"m": 1}, params={"p": "1"}, tags={"t": "1"})
    _, count = queries()
    for name in "bcdef":
        create(ada, name, metrics={"m": 1}, params={"p": "1"}, tags={"t": "1"})

    assert queries() == (6, count)

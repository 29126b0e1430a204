"""Logged models and the registry give the client the same answers as MLflow's own server does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = [pytest.mark.frameworks, pytest.mark.extended, pytest.mark.xdist_group("mlflow")]

INVALID, MISSING = {"error": "INVALID_PARAMETER_VALUE"}, {"error": "RESOURCE_DOES_NOT_EXIST"}
TAKEN = {"error": "RESOURCE_ALREADY_EXISTS"}

HELPERS = """
    import pathlib, tempfile

    def folder_with(**texts):
        folder = pathlib.Path(tempfile.mkdtemp(dir="."))
        for name, text in texts.items():
            (folder / name.replace("__", "/")).parent.mkdir(exist_ok=True)
            (folder / name.replace("__", "/")).write_text(text)
        return str(folder)

    def content(uri):
        folder = pathlib.Path(mlflow.artifacts.download_artifacts(uri, dst_path=tempfile.mkdtemp(dir=".")))
        return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}

    def logged(name, **texts):
        model = client.create_logged_model(experiment, name, source_run_id=run).model_id
        client.log_model_artifacts(model, folder_with(**texts))
        client.finalize_logged_model(model, "READY")
        return model

    def shown(model):
        found = model.to_dictionary()
        return found | {"metrics": sorted(map(dict, model.metrics or []), key=lambda one: (one["key"], one["step"]))}

    experiment = client.create_experiment(name)
    run = client.create_run(experiment, start_time=1000, run_name="first").info.run_id
"""


@pytest.fixture
def run(both, request):
    both.same(HELPERS, name=request.node.name)


def test_a_logged_model_has_params_tags_metrics_files_and_links(both, run):
    answers = both.same("""
        params = {f"p{n}": str(n) for n in range(150)}
        made = client.create_logged_model(experiment, "net", run, {"a": "1"}, params, "mlp")
        model = made.model_id
        shown(made)
        client.create_logged_model(experiment, "a/b")
        client.create_logged_model("987654", "net")
        client.get_logged_model("m-" + "0" * 32)
        client.log_model_params(model, {"late": "x"})
        client.set_logged_model_tags(model, {"a": "2", "b/c d": "", "gone": "1"})
        client.delete_logged_model_tag(model, "gone")
        client.delete_logged_model_tag(model, "gone")
        client.log_metric(run, "acc", 0.5, 2000, 1, model_id=model, dataset_name="train", dataset_digest="abc")
        client.log_batch(run, [Metric("acc", 0.75, 3000, 2, model_id=model), Metric("own", 1, 3000, 0)])
        client.log_outputs(run, [LoggedModelOutput(model, 3)])
        client.log_inputs(run, models=[LoggedModelInput(model)])
        client.log_model_artifacts(model, folder_with(MLmodel="flavors", data__weights="12", more__empty=""))
        shown(client.finalize_logged_model(model, "READY"))
        client.get_metric_history(run, "acc")
        [(one.model_id, one.step) for one in client.get_run(run).outputs.model_outputs]
        [one.model_id for one in client.get_run(run).inputs.model_inputs]
        client.list_logged_model_artifacts(model)
        client.list_logged_model_artifacts(model, "data")
        client.list_logged_model_artifacts(model, "MLmodel")
        rest("GET", f"/api/2.0/mlflow/logged-models/{model}/artifacts/directories", artifact_directory_path="data")
        content(f"runs:/{run}/net")
        content(f"models:/{model}")
        client.delete_logged_model(model)
        client.get_logged_model(model)
        client.search_logged_models([experiment])
    """)

    assert answers[-4:] == [{"MLmodel": "flavors", "data/weights": "12", "more/empty": ""}, None, MISSING, []]
    assert answers[1:4] == [INVALID, MISSING, MISSING]


def test_registered_models_have_versions_aliases_tags_and_stages(both, run):
    answers = both.same("""
        client.get_registered_model("clf")
        client.create_registered_model("clf", {"task": "digits"}, "Reads digits")
        client.create_registered_model("clf")
        client.create_registered_model("a/b")
        client.create_registered_model(" ")
        first, second = logged("one", w="1"), logged("two", w="2")
        client.create_model_version("no such", f"models:/{first}", model_id=first)
        client.create_model_version("clf", "/etc", run)
        client.create_model_version("clf", f"runs:/{run}/../x", run)
        mlflow.register_model(f"models:/{first}", "clf", tags={"a": "1"})
        mlflow.register_model(f"runs:/{run}/two", "clf")
        client.get_logged_model(first).tags
        client.log_artifacts(run, folder_with(w="3"), "plain")
        client.create_model_version("clf", f"runs:/{run}/plain", run, description="third", run_link="somewhere")
        client.create_model_version("clf", "s3://bucket/model")
        client.get_model_version_download_uri("clf", 4)
        client.set_registered_model_alias("clf", "champion", 1)
        client.set_registered_model_alias("clf", "champion", 2)
        client.set_registered_model_alias("clf", "old-one", 1)
        client.set_registered_model_alias("clf", "x", 9)
        client.set_registered_model_alias("clf", "latest", 1)
        client.set_registered_model_alias("clf", "v2", 1)
        client.set_registered_model_alias("clf", "a b", 1)
        client.get_model_version_by_alias("clf", "champion")
        client.get_model_version_by_alias("clf", "latest").version
        client.get_model_version_by_alias("clf", "nobody")
        client.get_model_version("clf", 9)
        client.get_model_version("clf", "x")
        client.update_registered_model("clf", "New words").description
        client.update_model_version("clf", 1, "First")
        client.set_registered_model_tag("clf", "task", "letters")
        client.set_registered_model_tag("clf", "long", "x" * 100_001)
        client.delete_registered_model_tag("clf", "none")
        client.set_model_version_tag("clf", "1", "b", "")
        client.delete_model_version_tag("clf", "1", "a")
        client.transition_model_version_stage("clf", 1, "production")
        client.transition_model_version_stage("clf", 3, "Production", archive_existing_versions=True)
        client.transition_model_version_stage("clf", 2, "Elsewhere")
        sorted(client.get_latest_versions("clf"), key=lambda one: one.version)
        client.get_latest_versions("clf", ["archived", "Staging"])
        client.copy_model_version("models:/clf@champion", "copy")
        client.rename_registered_model("clf", "copy")
        client.rename_registered_model("clf", "renamed")
        client.get_registered_model("clf")
        client.delete_model_version("renamed", 4)
        client.delete_model_version("renamed", 4)
        client.delete_model_version("renamed", 1)
        client.delete_registered_model_alias("renamed", "nobody")
        mlflow.register_model(f"models:/{first}", "renamed").version
        whole = client.get_registered_model("renamed")
        whole.tags, whole.aliases, whole.description, sorted(whole.latest_versions, key=lambda one: one.version)
        client.search_model_versions("name = 'renamed'", order_by=["version_number"])
        [content(f"models:/{uri}")["w"] for uri in ("renamed@champion", "renamed/Production", "renamed/latest")]
        client.delete_registered_model("renamed")
        client.get_model_version("renamed", 2)
        content("models:/copy/1")["w"]
    """)

    assert answers[-4:] == [["2", "3", "1"], None, MISSING, "2"]
    assert answers[2:5] == [TAKEN, INVALID, INVALID]


def test_autolog_logs_a_model_that_loads_by_its_id_its_run_and_an_alias(both, run):
    answers = both.same("""
        import numpy
        from sklearn.linear_model import LinearRegression
        mlflow.set_experiment(experiment_id=experiment) and None
        mlflow.sklearn.autolog(log_datasets=False, log_post_training_metrics=False)
        with mlflow.start_run(run_name="line") as active:
            LinearRegression().fit(numpy.array([[0.0], [1.0], [2.0]]), numpy.array([1.0, 3.0, 5.0]))
        mlflow.sklearn.autolog(disable=True)
        model = mlflow.last_logged_model()
        model.name, model.status, model.params, sorted((one.key, round(one.value, 6)) for one in model.metrics)
        [len(client.get_metric_history(active.info.run_id, one.key)) for one in model.metrics]
        client.set_registered_model_alias("line", "champion", mlflow.register_model(model.model_uri, "line").version)
        uris = model.model_uri, f"runs:/{active.info.run_id}/model", "models:/line@champion"
        [round(mlflow.pyfunc.load_model(uri).predict(numpy.array([[10.0]]))[0]) for uri in uris]
        mlflow.clear_active_model()
    """)

    assert answers[-2] == [21, 21, 21]


SEARCHED = """
    experiment = client.create_experiment("searched")
    run = client.create_run(experiment).info.run_id
    for n, label in enumerate(["alpha", "Alpha", "beta", "a_b", "gamma", "delta"]):
        about = {"kind": label[:2]} if n % 3 else {}
        source, kind = run if n % 2 else None, label if n > 1 else None
        model = client.create_logged_model(experiment, label, source, about, {"n": str(n % 4)}, kind).model_id
        for dataset, value, step in [("test", n / 10, 5), ("train", 1 - n / 10, 1)] if n % 5 else []:
            client.log_metric(run, "acc", value, 1000, step, model_id=model, dataset_name=dataset, dataset_digest="r")
        if n % 2:
            client.finalize_logged_model(model, "READY" if n < 5 else "FAILED")
        client.create_registered_model(f"s-{label}", about)
        for number in range(n % 3 + 1):
            tags = about if number != 1 else {}
            client.create_model_version(f"s-{label}", f"s3://b/{label}", run if number else None, tags)

    def pages(search, **options):
        found, token = [], None
        while True:
            found.append(page := search(max_results=4, page_token=token, **options))
            if not (token := page.token):
                return [[(one.name, getattr(one, "version", None)) for one in page] for page in found]
"""
TEXT_OPERATORS, NUMBER_OPERATORS = ["=", "!=", "LIKE", "ILIKE"], ["=", "!=", "<", "<=", ">", ">="]


def comparisons(fields, operators, values):
    return st.tuples(*map(st.sampled_from, (fields, operators, values))).map(" ".join)


def filters(*kinds):
    return st.lists(st.one_of(*kinds), max_size=2).map(" AND ".join)


def orders(*keys):
    clauses = st.tuples(st.sampled_from(keys), st.booleans())
    return st.lists(clauses, max_size=2, unique_by=lambda clause: clause[0])


TAGS = comparisons(["tags.kind", "tags.`none`"], TEXT_OPERATORS, ["'al'", "'Al'", "'%a%'", "'_e'", "'be'"])
NAMES = comparisons(["name"], TEXT_OPERATORS, ["'s-alpha'", "'s-%a'", "'s-a_b'", "'%LPHA'", "'beta'", "'a%'"])


@pytest.fixture(scope="module")
def searched(both_servers):
    both_servers.same(SEARCHED)
    return both_servers


@settings(max_examples=40)
@given(
    filters(
        TAGS,
        NAMES,
        comparisons(["metrics.acc", "metrics.none"], NUMBER_OPERATORS, ["0.2", "0.7", "0"]),
        comparisons(["params.n", "model_type"], TEXT_OPERATORS, ["'1'", "'%'", "'beta'"]),
        comparisons(["status"], ["=", "!="], ["'READY'", "'PENDING'"]),
        comparisons(["name", "params.n"], ["IN", "NOT IN"], ["('beta', '1')", "('alpha')"]),
    ),
    orders("metrics.acc", "name", "model_type", "source_run_id", "creation_time", "status"),
    # Always with a digest: without one, MLflow's server finds nothing, against its own documentation.
    st.sampled_from([None, *([{"dataset_name": "train", "dataset_digest": digest}] for digest in "rx")]),
)
def test_searches_of_logged_models_agree(searched, text, order, datasets):
    searched.same(
        "pages(client.search_logged_models, experiment_ids=[experiment], **options)",
        options={
            "filter_string": text,
            "datasets": datasets,
            "order_by": [{"field_name": key, "ascending": rises} for key, rises in order],
        },
    )


@settings(max_examples=25)
@given(filters(TAGS, NAMES), orders("name", "timestamp"))
def test_searches_of_registered_models_agree(searched, text, order):
    searched.same("pages(client.search_registered_models, **options)", options=options_of(text, order))


@settings(max_examples=35)
@given(
    filters(
        TAGS,
        NAMES,
        comparisons(["version_number"], NUMBER_OPERATORS, ["1", "2"]),
        comparisons(["source_path"], TEXT_OPERATORS, ["'s3://b/beta'", "'%/a%'"]),
        comparisons(["run_id"], ["=", "!="], ["''", "'x'"]),
    ),
    orders("name", "version_number", "creation_timestamp", "last_updated_timestamp"),
)
def test_searches_of_versions_agree(searched, text, order):
    searched.same("pages(client.search_model_versions, **options)", options=options_of(text, order))


def options_of(text, order):
    return {
        "filter_string": " AND ".join(filter(None, ["name LIKE 's-%'", text])),
        "order_by": [f"{key} {'ASC' if rises else 'DESC'}" for key, rises in order],
    }

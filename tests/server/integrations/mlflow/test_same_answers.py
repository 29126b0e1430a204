"""One sequence of the client's calls gets the same answers from MLflow's own server and from ours."""

import sys

import pytest

pytestmark = [pytest.mark.frameworks, pytest.mark.extended, pytest.mark.xdist_group("mlflow")]

INVALID, MISSING = {"error": "INVALID_PARAMETER_VALUE"}, {"error": "RESOURCE_DOES_NOT_EXIST"}


@pytest.fixture
def run(both, request):
    """Names an experiment `experiment` and a run `run` on both sides."""
    both.same(
        """
        experiment = client.create_experiment(name)
        run = client.create_run(experiment, start_time=1000, run_name="first").info.run_id
        """,
        name=request.node.name,
    )


def test_experiments_are_named_tagged_renamed_deleted_and_restored(both):
    answers = both.same("""
        client.get_experiment_by_name("a/b é")
        one = client.create_experiment("a/b é", tags={"team": "vision"})
        client.get_experiment_by_name("a/b é")
        client.create_experiment("a/b é")
        client.create_experiment(" ")
        client.create_experiment("x" * 501)
        client.create_experiment("bad tag", tags={"a?": "b"})
        client.get_experiment_by_name("bad tag")
        client.get_experiment("987654")
        client.get_experiment("abc")
        client.set_experiment_tag(one, "team", "speech")
        client.set_experiment_tag(one, "long", "x" * 20001)
        client.set_experiment_tag(one, "gone", "")
        client.delete_experiment_tag(one, "gone")
        client.delete_experiment_tag(one, "gone")
        client.rename_experiment(one, "renamed")
        client.get_experiment_by_name("a/b é")
        client.get_experiment_by_name("renamed")
        two = client.create_experiment("a/b é")
        client.get_experiment_by_name("a/b é")
        kept, dropped = (client.create_run(one, run_name=name).info.run_id for name in "ab")
        client.delete_run(dropped)
        client.restore_experiment(one)
        client.delete_experiment(one)
        client.delete_experiment(one)
        client.get_experiment(one)
        client.get_experiment_by_name("renamed")
        client.get_run(kept)
        client.create_experiment("renamed")
        client.create_run(one)
        client.set_experiment_tag(one, "a", "b")
        client.rename_experiment(one, "again")
        mlflow.set_experiment("renamed")
        client.restore_experiment(one)
        [client.get_run(one).info.lifecycle_stage for one in (kept, dropped)]
    """)

    assert answers[1]["tags"] == {"team": "vision"}
    assert answers[-1] == ["active", "active"]


def test_runs_begin_end_and_reopen_at_the_given_times(both, run):
    answers = both.same(r"""
        client.get_run(run)
        client.set_terminated(run, "FAILED", end_time=5000)
        client.get_run(run).info
        client.update_run(run, status="RUNNING")
        client.get_run(run).info
        client.update_run(run, status="SCHEDULED", name="n" * 200)
        client.get_run(run)
        client.set_terminated(run, "KILLED", end_time=9000)
        client.set_terminated(run, "FINISHED", end_time=7000)
        client.set_tag(run, "mlflow.runName", "two\nlines")
        client.get_run(run)
        client.get_run("0" * 32)
        client.create_run(experiment, run_name="a", tags={"mlflow.runName": "b"})
        client.create_run(experiment, tags={"mlflow.runName": "b", "mlflow.user": "ada", "mlflow.parentRunId": "lost"})
        client.create_run("987654")
        import re
        unnamed = client.create_run(experiment)
        bool(re.fullmatch("[a-z]+-[a-z]+-[0-9]+", unnamed.info.run_name))
        unnamed.data.tags == {"mlflow.runName": unnamed.info.run_name}
    """)

    assert (answers[2]["start_time"], answers[2]["end_time"], answers[2]["status"]) == (1000, 5000, "FAILED")
    assert answers[-2:] == [True, True]


def test_a_deleted_run_is_read_but_not_changed(both, run):
    answers = both.same("""
        client.log_metric(run, "loss", 1, timestamp=5)
        client.delete_run(run)
        client.delete_run(run)
        client.get_run(run)
        client.get_metric_history(run, "loss")
        client.log_metric(run, "loss", 2)
        client.log_param(run, "a", 1)
        client.set_tag(run, "a", 1)
        client.set_terminated(run)
        client.restore_run(run)
        client.restore_run(run)
        client.log_param(run, "a", 1)
        client.get_run(run)
    """)

    assert answers[5:9] == [INVALID] * 4
    assert answers[-1]["data"]["params"] == {"a": "1"}


def test_the_latest_value_is_by_step_and_a_history_by_time(both, run):
    answers = both.same("""
        nan = float("nan")
        points = [(1, 30, 5), (2, 40, 1), (3, 10, 5), (0.5, 30, 5), (nan, 20, 2), (1, 30, 5), (-1, 20, 2), (7, 0, -3)]
        client.log_batch(run, [Metric("loss", *point) for point in points])
        client.log_metric(run, "loss", 2, 40, 1)
        client.log_batch(run, [Metric("gone", 1, 1, 0), Metric("gone", nan, 2, 1), Metric("a/b c:d", 1e-300, 3, 0)])
        client.get_run(run).data.metrics
        client.get_metric_history(run, "loss")
        client.get_metric_history(run, "unknown")
        store = mlflow.tracking._get_store()
        first = store.get_metric_history(run, "loss", max_results=4)
        rest_of_it = store.get_metric_history(run, "loss", max_results=4, page_token=first.token)
        [first, rest_of_it, bool(rest_of_it.token)]
        store.get_metric_history(run, "loss", max_results=0)
        [client.log_metric(run, "acc", value, 50 + value, step) for step, value in [(9, 1), (3, 2)]]
        client.get_run(run).data.metrics["acc"]
    """)

    assert answers[3] == {"a/b c:d": 1e-300, "gone": "nan", "loss": 1}
    assert [point["timestamp"] for point in answers[4]] == [0, 10, 20, 20, 30, 30, 40]
    assert answers[-1] == 1


def test_histories_come_in_bulk_and_sampled(both, run):
    answers = both.same("""
        other = client.create_run(experiment).info.run_id
        client.log_batch(run, [Metric("loss", step / 8, 1000 - step, step) for step in range(103)])
        client.log_batch(other, [Metric("loss", step, step, step // 2) for step in range(7)])
        def sample(**fields):
            route = "/api/2.0/mlflow/metrics/get-history-bulk-interval"
            return rest("GET", route, **{"run_ids": [run, other], "metric_key": "loss"} | fields)
        [sample(max_results=most) for most in (1, 2, 5, 7, 10, 50, 102, 103)]
        sample(start_step=2, end_step=30, max_results=4)
        sample(start_step=2)
        sample(start_step=2, end_step=1)
        sample(max_results=2501)
        sample(run_ids=[])
        rest("GET", "/ajax-api/2.0/mlflow/metrics/get-history-bulk", run_id=[run], metric_key="loss", max_results=5)
    """)

    assert len(answers[2][-1]["metrics"]) == 110
    assert answers[4:8] == [INVALID] * 4


def test_params_and_tags_follow_mlflows_rules(both, run):
    answers = both.same("""
        texts = ["0.10", "1e+16", "-0.0", "1.0", "True", "None", "", "é\\n", "[1, 2]", "{'a': 1}", "9" * 30, "x" * 7000]
        client.log_batch(run, params=[Param(f"p.{n}", text) for n, text in enumerate(texts)] + [Param("p", "1")])
        client.log_param(run, "p.0", "0.10")
        client.log_param(run, "p.0", "0.1")
        client.log_batch(run, [Metric("lost", 1, 1, 1)], [Param("new", "1"), Param("p.4", "False")])
        client.log_batch(run, params=[Param("twice", "1"), Param("twice", "1")])
        def refusal(route, key):
            return rest("POST", f"/api/2.0/mlflow/runs/{route}", run_id=run, key=key, value="1", timestamp=1)
        keys = ["a@1", "", "../a", "a//b", "/a", "a/", ".", "k" * 251, "é 1:_-./b"]
        [refusal(route, key) for key in keys for route in ("log-parameter", "set-tag", "log-metric")]
        client.log_batch(run, tags=[RunTag("t", "1"), RunTag("t", "2"), RunTag("long", "x" * 9000), RunTag("u", "")])
        client.delete_tag(run, "u")
        client.delete_tag(run, "u")
        client.get_run(run)
    """)

    assert answers[2:5] == [INVALID] * 3
    assert answers[-2] == MISSING
    assert answers[-1]["data"]["params"]["p.1"] == "1e+16"


def test_datasets_are_inputs(both, run):
    answers = both.same("""
        def used(name, digest, context):
            tags = [InputTag("mlflow.data.context", context)]
            return DatasetInput(Dataset(name, digest, "local", "{}", "s", "p"), tags)
        client.log_inputs(run, [used("iris", "1", "train"), used("iris", "1", "test")])
        client.log_inputs(run, [used("iris", "1", "again"), used("iris", "2", "test")])
        client.log_inputs(run, [used("iris", "d" * 37, "test")])
        sorted(client.get_run(run).inputs.dataset_inputs, key=lambda one: one.dataset.digest)
    """)

    assert [one["tags"][0]["value"] for one in answers[-1]] == ["train", "test"]


def test_artifacts_are_logged_listed_loaded_and_deleted(both, run):
    answers = both.same("""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
        uri = client.get_run(run).info.artifact_uri
        for path in ("a/b c.txt", "a/é/deep.txt", "top+1%20.txt", "z/z.txt"):
            client.log_text(run, path, path)
        client.log_dict(run, {"a": [1]}, "config.yaml")
        client.log_table(run, {"x": [1]}, "table.json")
        client.log_table(run, {"x": [2]}, "table.json")
        [client.list_artifacts(run, path) for path in (None, "a", "a/é", "config.yaml", "missing", "z")]
        mlflow.artifacts.list_artifacts(run_id=run, artifact_path="a")
        mlflow.artifacts.load_text(f"runs:/{run}/top+1%20.txt")
        mlflow.artifacts.load_dict(f"{uri}/table.json")
        open(mlflow.artifacts.download_artifacts(run_id=run) + "/a/é/deep.txt").read()
        client.download_artifacts(run, "missing")
        rest("GET", "/api/2.0/mlflow/artifacts/list", run_id=run, path="a")
        files = get_artifact_repository(uri)
        [files.delete_artifacts(path) for path in ("a", "config.yaml", "missing")]
        client.list_artifacts(run)
        client.get_run(run).data.tags
    """)

    assert [file["path"] for file in answers[-2]] == ["table.json", "top+1 .txt", "z"]


def test_the_fluent_api_nests_resumes_and_logs_in_the_background(both):
    answers = both.same("""
        mlflow.set_experiment("fluent")
        mlflow.set_experiment_tags({"a": "1"})
        with mlflow.start_run(run_name="outer", description="Why") as outer:
            mlflow.log_metrics({"loss": 2}, step=1, timestamp=5, synchronous=False).wait()
            try:
                with mlflow.start_run(run_name="inner", nested=True) as inner:
                    raise KeyError
            except KeyError:
                pass
        with mlflow.start_run(run_id=outer.info.run_id):
            resumed = mlflow.get_run(outer.info.run_id).info.status
            mlflow.log_metric("loss", 3, step=0, timestamp=6)
        resumed
        mlflow.get_run(inner.info.run_id)
        mlflow.get_parent_run(inner.info.run_id)
        mlflow.get_experiment_by_name("fluent")
    """)

    assert answers[2] == "RUNNING"
    assert answers[3]["info"]["status"] == "FAILED"
    assert answers[4]["data"]["metrics"] == {"loss": 2}


def test_an_evaluation_records_its_metrics_plots_and_dataset(both):
    answers = both.same("""
        import pandas
        mlflow.set_experiment("evaluation")
        table = pandas.DataFrame({"label": [0, 1, 1, 0, 1], "guess": [0, 1, 0, 0, 1]})
        with mlflow.start_run(run_name="judge") as judge:
            result = mlflow.models.evaluate(data=table, targets="label", predictions="guess", model_type="classifier")
        found = mlflow.get_run(judge.info.run_id)
        [found.data.metrics, found.data.tags, found.inputs]
        [file.path for file in client.list_artifacts(judge.info.run_id)]
    """)

    assert answers[1][0]["accuracy_score"] == 0.8
    assert answers[2] == ["confusion_matrix.png"]


def test_the_differences_are_those_that_the_docs_list(both, run):
    theirs, ours = both.play("""
        client.log_metric(run, "loss", float("inf"))
        client.get_run(run).data.metrics["loss"]
        client.log_text(run, "", "empty.txt")
        client.list_artifacts(run)[0].file_size
        client.delete_tag(run, "mlflow.runName")
        client.get_run(run).data.tags
        client.rename_experiment(client.create_experiment("to be renamed"), name)
    """)

    assert [(their[1], our[1]) for their, our in zip(theirs, ours, strict=True) if their != our] == [
        (sys.float_info.max, "inf"),
        (None, 0),
        ({}, {"mlflow.runName": "first"}),
        ({"error": "BAD_REQUEST"}, {"error": "RESOURCE_ALREADY_EXISTS"}),
    ]

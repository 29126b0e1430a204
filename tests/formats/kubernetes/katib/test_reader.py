import json
import re

import pytest
import yaml

from polyaxon.formats.kubernetes.katib.primary import joined
from polyaxon.formats.reader import instantiate, read
from polyaxon.search.algorithms import propose
from polyaxon.search.trials import Trial
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import InvalidSpec, Source
from tests.support.katib import collector, experiment, job

X = "${trialParameters.x}"
EPOCHS = {"x": ("double", {"min": "0", "max": "1"}), "epochs": ("int", {"min": "1", "max": "1"})}
LOWEST_LOSS = {"type": "minimize", "objectiveMetricName": "loss"}
TRAIN_JOB = {
    "apiVersion": "trainer.kubeflow.org/v1alpha1",
    "kind": "TrainJob",
    "spec": {"runtimeRef": {"name": "torch-distributed"}, "trainer": {"numNodes": 2, "command": ["train", X]}},
}


def reading(*documents, **options):
    text = "---\n".join(one if isinstance(one, str) else yaml.safe_dump(one, sort_keys=False) for one in documents)
    return read([Source("f.yaml", text)], **options)


def search(**options):
    return reading(experiment(**options)).operation.search


def trial(document, *others, **params):
    stored = reading(document, *others).operation.trial
    return instantiate(stored.model_validate_json(stored.model_dump_json()), params or {"x": 0.5}, {})


def arguments(spec):
    return spec.roles[0].template.arguments


def kubeflow(kind, key, container, **counts):
    pod = {"spec": {"containers": [{"name": container, "image": "i", "command": ["train", f"--x {X}"]}]}}
    roles = {role: {"replicas": count, "template": json.loads(json.dumps(pod))} for role, count in counts.items()}
    return {"apiVersion": "kubeflow.org/v1", "kind": kind, "spec": {f"{key}ReplicaSpecs": roles}}


def test_the_defaults_are_katibs():
    sweep = reading(experiment(maxTrialCount=5)).operation

    assert (sweep.search.concurrency, sweep.search.objective.report, sweep.search.max_failed_trials) == (3, "min", None)
    assert (sweep.workload.name, sweep.workload.kind, sweep.workload.termination.ttl) == ("tune", "experiment", 0)
    assert (sweep.workload.metric_source.kind, sweep.workload.metric_source.names) == ("log", ["loss"])


def test_the_objective_and_the_limits_reach_the_search():
    strategies = [{"name": "acc", "value": "latest"}]
    objective = {"type": "maximize", "objectiveMetricName": "acc", "goal": 0.9, "metricStrategies": strategies}
    rule = {"algorithmName": "medianstop", "algorithmSettings": [{"name": "start_step", "value": "2"}]}

    found = search(objective=objective, maxFailedTrialCount=0, earlyStopping=rule, settings={"random_state": "0"})

    assert (found.objective.report, found.goal, found.max_failed_trials, bool(found.seed)) == ("last", 0.9, 1, True)
    policy = found.early_stopping[0].policy
    assert (policy.kind, policy.min_reports, policy.min_trials) == ("early_mean", 2, 3)


@pytest.mark.parametrize(
    ("name", "settings", "key", "expected"),
    [
        ("tpe", {"n_startup_trials": "4"}, "tpe", {"n_initial_trials": 4, "multivariate": False}),
        ("multivariate-tpe", {}, "tpe", {"multivariate": True}),
        ("bayesianoptimization", {"n_initial_points": "5", "base_estimator": "GP"}, "bo", {"n_iterations": 15}),
        ("cmaes", {"sigma": "0.25", "restart_strategy": "none"}, "cmaes", {"sigma": 0.25}),
        ("sobol", {}, "sobol", {"n_experiments": 20}),
        ("hyperband", {"resource_name": "epochs", "r_l": "9"}, "hyperband", {"max_iter": 9, "eta": 3}),
    ],
)
def test_each_algorithm_takes_its_settings(name, settings, key, expected):
    found = reading(experiment(algorithm=name, settings=settings, space=EPOCHS, maxTrialCount=20))

    assert found.warnings == []
    assert getattr(found.operation.search, key).model_dump(include=set(expected)) == expected


def test_a_grid_includes_max_and_a_listed_value_keeps_its_spelling():
    space = {
        "x": ("double", {"min": "0.1", "max": "0.3", "step": "0.1"}),
        "y": ("discrete", {"list": ["1e-4", "0.10"]}),
    }
    document = experiment(algorithm="grid", space=space, maxTrialCount=None)
    found, made = reading(document).operation.search, []

    while proposal := propose(found, made, seed=1):
        made.append(Trial(len(made), proposal))

    assert [arguments(trial(document, **one.proposal.point))[1:] for one in made] == [
        [f"--x={x}", f"--y={y}"] for x in (0.1, 0.2, 0.3) for y in ("1e-4", "0.10")
    ]


@pytest.mark.parametrize(
    ("distribution", "middle"), [("uniform", 5000), ("logUniform", 100), ("normal", 5000), ("logNormal", 100)]
)
def test_bounds_are_values(distribution, middle):
    space = {"x": ("int", {"min": "1", "max": "10000", "distribution": distribution})}

    x = reading(experiment(space=space)).spec.params["x"]

    assert (type(x), x) == (int, pytest.approx(middle, abs=1))


def test_a_pinned_parameter_is_the_same_in_every_trial():
    space = {"x": ("int", {"min": "1", "max": "3"}), "y": ("categorical", {"list": ["a", "b"]})}

    found = reading(experiment(algorithm="grid", space=space, maxTrialCount=6), params={"x": "7"})

    assert (found.trials, found.given_params, found.commands) == (2, {"x": 7}, ["train --x=7 --y=a"])


@pytest.mark.parametrize(
    ("params", "words"), [({"z": 1}, "no such parameter"), ({"x": "a; reboot"}, "nor a plain word")]
)
def test_a_pinned_value_is_never_code(params, words):
    with pytest.raises(InvalidSpec, match=words):
        reading(experiment(space={"x": ("categorical", {"list": ["a"]})}), params=params)


@pytest.mark.parametrize(
    ("words", "command"),
    [
        (["python", "train.py", "--lr=1"], None),
        (["python train.py", "--lr 1"], ["sh", "-c", "python train.py --lr 1"]),
        (["cd", "x", "&&", "train", "--name='a b'"], ["sh", "-c", "cd x && train --name='a b'"]),
        (["A=1", "train"], ["sh", "-c", "A=1 train"]),
        (["bash", "-c", "train;", "--lr=1"], ["bash", "-c", "train; --lr=1"]),
        (["sh", "-c", "a; b"], None),
        (["/bin/sh", "-ec", "a; b"], None),
        (["python", "-c", "'print(1)'"], ["sh", "-c", "python -c 'print(1)'"]),
        (["/bin/bash", "-eo", "pipefail", "-c", "a | b"], None),
        (["python", "train.py", "-c", "$HOME/a.yaml"], ["sh", "-c", "python train.py -c $HOME/a.yaml"]),
    ],
)
def test_a_command_is_joined_under_a_shell_where_that_matters(words, command):
    assert joined(words) == command


@pytest.mark.parametrize(
    ("manifest", "labels", "reporters"),
    [
        (kubeflow("PyTorchJob", "pytorch", "pytorch", Master=1, Worker=2), {}, {"master-0"}),
        (kubeflow("TFJob", "tf", "tensorflow", PS=1, Worker=2), {}, {"worker-0"}),
        (kubeflow("TFJob", "tf", "tensorflow", PS=1, Worker=2), {"job-role": "master"}, {"worker-0"}),
        (kubeflow("MPIJob", "mpi", "mpi", Launcher=1, Worker=2), {"mpi-job-role": "launcher"}, {"launcher-0"}),
        (
            kubeflow("TFJob", "tf", "tensorflow", Chief=1, Worker=2),
            {"training.kubeflow.org/replica-type": "worker"},
            {"worker-0", "worker-1"},
        ),
        (TRAIN_JOB, {}, {"node-0"}),
        (TRAIN_JOB, {"jobset.sigs.k8s.io/replicatedjob-name": "node"}, {"node-0", "node-1"}),
        (job(["train", X], spec={"parallelism": 2, "completions": 2}), {}, {"worker-0", "worker-1"}),
        (
            job(["train", X], spec={"parallelism": 2, "completions": 2, "completionMode": "Indexed"}),
            {"batch.kubernetes.io/job-completion-index": "1"},
            {"worker-1"},
        ),
    ],
)
def test_the_primary_pods_report(manifest, labels, reporters):
    assert make_plan(trial(experiment(manifest, template={"primaryPodLabels": labels}))).reporters == reporters


def test_two_spellings_of_a_number_are_two_values():
    document = experiment(space={"x": ("categorical", {"list": ["1", "1.0"]})})

    values = reading(document).operation.search.axes[0].values

    assert [arguments(trial(document, x=value))[1] for value in values] == ["--x=1", "--x=1.0"]


@pytest.mark.parametrize("ending", ["", "#", '#|#(status=="True")#'])
def test_the_jobs_own_conditions_may_be_spelt_out(ending):
    conditions = {"successCondition": f'status.conditions.#(type=="Complete"){ending}'}

    assert reading(experiment(template=conditions)).warnings == []


def test_only_the_primary_pods_command_is_joined():
    spec = trial(experiment(kubeflow("PyTorchJob", "pytorch", "pytorch", Master=1, Worker=1)))

    assert [role.template.arguments for role in spec.roles] == [["sh", "-c", "train --x 0.5"], ["train", "--x 0.5"]]


def test_the_primary_container_is_the_main_one():
    manifest = job(["train", X])
    manifest["spec"]["template"]["spec"]["containers"].insert(0, {"name": "proxy", "image": "i"})

    assert arguments(trial(experiment(manifest, template={"primaryContainerName": "main"}))) == ["train", "0.5"]


def test_a_parameter_may_set_a_count_and_retain_keeps_the_pods():
    manifest = job(["train"], spec={"parallelism": X, "completions": X})
    space = {"x": ("int", {"min": "1", "max": "4"})}

    spec = trial(experiment(manifest, space=space, template={"retain": True}), x=3)

    assert (spec.roles[0].count, spec.params, spec.termination.ttl > 0) == (3, {"x": 3}, True)


def test_references_to_the_jobs_metadata_give_each_trial_a_name_of_its_own():
    references = {"x": "x", "name": "${trialSpec.Name}", "kind": "${trialSpec.Kind}", "app": "${trialSpec.Labels[app]}"}
    manifest = job(["train", *(f"${{trialParameters.{name}}}" for name in references)])
    listed = [{"name": name, "reference": reference} for name, reference in references.items()]
    document = experiment(manifest | {"metadata": {"labels": {"app": "ml"}}}, template={"trialParameters": listed})

    first, second = trial(document), trial(document)

    assert re.fullmatch(r"tune-[0-9a-f]{8}", first.name)
    assert arguments(first)[2:] == [first.name, "Job", "ml"]
    assert first.name != second.name


TEMPLATES = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: templates}
data:
  job.yaml: |
    apiVersion: batch/v1
    kind: Job
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: i
              command: [train, ${trialParameters.x}]
              envFrom: [{configMapRef: {name: settings}}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {A: b}}
"""
FROM_A_CONFIG_MAP = {"trialSpec": None, "configMap": {"configMapName": "templates", "templatePath": "job.yaml"}}


def test_the_template_may_be_in_a_config_map_and_trials_get_the_other_objects():
    spec = trial(TEMPLATES, experiment(template=FROM_A_CONFIG_MAP))

    assert arguments(spec) == ["train", "0.5"]
    assert [found.name for found in spec.objects.config_maps] == ["settings"]
    assert reading(TEMPLATES, experiment(template=FROM_A_CONFIG_MAP)).warnings == []


def test_a_mistake_in_a_config_maps_template_has_the_files_line():
    with pytest.raises(InvalidSpec) as failure:
        reading(TEMPLATES.replace("envFrom", "envForm"), experiment(template=FROM_A_CONFIG_MAP))

    assert [problem.line for problem in failure.value.problems] == [16]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"algorithm": "enas"}, "enas: architecture search"),
        ({"algorithm": "pbt"}, "pbt: population based"),
        ({"algorithm": "tep"}, "'tep' is not supported"),
        ({"trial": {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow"}}, "Argo's Workflow cannot be a trial"),
        ({"metricsCollectorSpec": collector("Custom")}, "a Custom collector"),
        ({"template": {"successCondition": "status.succeeded"}}, "cannot be evaluated"),
        ({"template": {"failureCondition": 'status.conditions.#(type=="Suspended")#'}}, "cannot be evaluated"),
        ({"metricsCollectorSpec": collector("File", "m.log")}, "not an absolute path"),
        ({"metricsCollectorSpec": collector("File", "/logs/../m.log")}, "an empty folder at /,"),
        ({"metricsCollectorSpec": collector("File", kind="Directory")}, "reads a File"),
        ({"metricsCollectorSpec": {"source": {"filter": {"metricsFormat": [r"a=(\d)"]}}}}, "needs two groups"),
        ({"earlyStopping": {"algorithmName": "curve"}}, "write medianstop"),
        ({"algorithm": "grid"}, "a grid needs a step"),
        ({"algorithm": "grid", "space": {"x": ("int", {"min": "1", "max": "2"})}, "maxTrialCount": 3}, "only 2 points"),
        ({"algorithm": "hyperband"}, "needs resource_name"),
        ({"settings": {"random_state": "soon"}}, "not a number"),
        ({"space": {"x": ("int", {"min": "0.5", "max": "2"})}}, "not a whole number"),
        ({"space": {"x": ("double", {"min": "2", "max": "1"})}}, "above the upper"),
        ({"space": {"x": ("double", {"min": "0", "max": "1", "distribution": "logUniform"})}}, "above 0"),
        ({"space": {"x": ("categorical", {"list": []})}}, "no value to choose"),
        ({"trial": job(["train"])}, "never uses ${trialParameters.x}"),
        ({"trial": job(["train", X, "${trialParameters.y}"])}, "'y' is not declared"),
        ({"trial": job(["train"]), "template": {"trialParameters": []}}, "no trial would get x"),
        ({"template": {"trialParameters": [{"name": "x", "reference": "z"}]}}, "neither a parameter"),
        ({"template": {"primaryContainerName": "other"}}, "write main"),
        ({"template": {"primaryPodLabels": {"app": "none"}}}, "no pod of the job has these labels"),
        ({"template": FROM_A_CONFIG_MAP}, "not among the files"),
        ({"trial": job([X] * 20), "space": {"x": ("categorical", {"list": ["a" * 90_000]})}}, "over 1 MB"),
    ],
)
def test_what_cannot_run_is_refused_by_name_with_its_line(options, words):
    with pytest.raises(InvalidSpec) as failure:
        reading(experiment(**options))

    assert [(bool(problem.line), words in problem.message) for problem in failure.value.problems] == [(True, True)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maxTrialCount": None}, "runs until it is stopped"),
        ({"algorithm": "tpe", "settings": {"gamma": "0.3"}}, "gamma=0.3 is ignored"),
        ({"objective": LOWEST_LOSS | {"metricStrategies": [{"name": "los", "value": "latest"}]}}, "did you mean loss"),
        ({"metricsCollectorSpec": collector("StdOut", "/logs/m")}, "has no use for it"),
        ({"objective": {"type": "minimize", "objectiveMetricName": "val/loss"}}, "cannot find val/loss"),
        ({"trial": job(None, args=["train", f"--x {X}"])}, "not joined"),
    ],
)
def test_what_is_not_honoured_is_warned_of(options, words):
    assert [words in problem.message for problem in reading(experiment(**options)).warnings] == [True]


def places(value, path=()):
    yield path
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if type(value) is list else ():
        yield from places(inner, (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["hyperband", "cmaes", "grid", "bayesianoptimization"])
def test_no_wrong_value_in_any_place_gives_a_traceback(algorithm):
    space = {"x": ("double", {"min": "1", "max": "2", "step": "1"}), "y": ("categorical", {"list": ["a"]})}
    settings = {"resource_name": "x", "r_l": "9", "eta": "2", "sigma": "1", "n_initial_points": "1"}
    more = {"metricsCollectorSpec": collector("File"), "template": {"primaryPodLabels": {"job-role": "master"}}}
    text = json.dumps(experiment(algorithm=algorithm, space=space, settings=settings, **more))
    for *path, last in filter(None, places(json.loads(text))):
        for wrong in (None, "", "-1", "1e308", "9" * 308, [], [[]], {"a": {}}):
            document = inner = json.loads(text)
            for step in path:
                inner = inner[step]
            inner[last] = wrong
            try:
                reading(json.dumps(document))
            except InvalidSpec as failure:
                assert failure.problems  # noqa: PT017

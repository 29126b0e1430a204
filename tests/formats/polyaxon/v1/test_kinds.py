import pytest

from polyaxon.formats.reader import read
from polyaxon.spec.problems import Source
from polyaxon.spec.workload import Scheduling, Termination
from tests.formats.samples import RUN, error, reading, refusal, spec, warnings


@pytest.mark.parametrize(
    ("kind", "body"), [("job", RUN), ("build", "image: a"), ("notebook", "backend: Lab"), ("tensorboard", "")]
)
def test_other_kinds_have_one_master_with_the_resources(kind, body):
    result = reading("environment: {resources: {cpu: {limits: 2}}}\n" + body, kind)
    (master,) = result.spec.roles
    assert (master.name, master.count) == ("master", 1)
    assert master.default.resources.as_json() == {"cpu": {"limits": 2}}
    assert result.blockers == []


def test_both_generations_of_a_build_are_the_same():
    keys = "image: 'host:5000/a:3.10', build_steps: [make], env_vars: [[A, 2]], commit: 1234e56, lang_env: C"
    old = spec(f"build: {{{keys}, backend: kaniko}}", "build").build
    new = read([Source("f", f"{{version: 1, kind: build, {keys}, backend: kaniko}}")]).spec.build
    assert old == new
    assert (new.image, new.steps, new.commit, new.backend) == ("host:5000/a:3.10", ["make"], "1234e56", "kaniko")
    assert new.env_vars == [("LC_ALL", "C"), ("LANG", "C"), ("LANGUAGE", "C"), ("A", "2")]


def test_the_builders_environment_is_not_the_runs():
    result = spec("build: {ref: 12, environment: {labels: {a: b}, secret_refs: [s]}}")
    assert (result.build.ref, result.build.settings.labels, result.build.environment.secret_refs) == (
        "12",
        {"a": "b"},
        ["s"],
    )
    assert (result.roles[0].default.labels, result.environment.secret_refs) == ({}, [])


def test_a_notebooks_backend_is_also_found_in_its_old_place():
    assert spec("environment: {backend: lab}", "notebook").backend == "lab"


def test_an_experiment_without_a_command_is_valid_but_cannot_run():
    assert list(map(str, reading("build:\nrun:").blockers)) == [
        "f.yaml:4: run: there is nothing to run; add `run:` with a `cmd`"
    ]


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("experimnet", "", "kind: 'experimnet' is not allowed here; did you mean experiment?"),
        ("pipeline", "ops: []", "write each op under `steps:`"),
        ("job", "", "run: kind job needs run"),
        ("group", "", "hptuning: kind group needs hptuning"),
        ("build", "", "a build needs something to start from; add image, dockerfile or ref"),
        ("build", "image: a\nbuild: {image: b}", "image: build settings are both here and under `build:`"),
        ("notebook", RUN, "run: kind notebook takes no run here"),
        ("notebook", "backend: vscode", "'vscode' is not a backend of kind notebook; write notebook or lab"),
        ("job", RUN + "framework: pytorch", "framework: kind job takes no framework here"),
        ("job", RUN + "environment: {replicas: {n_workers: 1}}", "kind job has no replicas"),
        ("experiment", "hptuning: {matrix: {a: {values: [1]}}}", "it is for kind group"),
        ("experiment", "image: a", "move it under `build:`"),
        ("experiment", "model: {loss: '{{ x }}'}", "model: the model, train and eval sections are gone"),
        ("experiment", "environment: {tensorflow: {run_config: {}}}", "run_config is gone"),
        ("experiment", "build: {image: a, dockerfile: b}", "build.dockerfile: image and dockerfile exclude each other"),
        ("experiment", "build: {image: 'a b'}", "build.image: 'a b' is not an image"),
        ("experiment", "build: {image: 'a:b:c'}", "build.image: 'a:b:c' is not an image"),
        ("experiment", "build: {image: a, env_vars: [A]}", "build.env_vars[0]: this is not a name with a value"),
        ("experiment", "run: train", "run: 'train' is not a map; write indented `key: value` lines with cmd"),
        ("experiment", "run:\n  cmd:", "f.yaml:4: run.cmd: missing or empty"),
        ("experiment", "run: {cmd: ' '}", "run.cmd: the command is empty"),
        ("experiment", "replicas: {n_workers: 1}", "replicas: unknown key here; move it under environment:"),
        ("experiment", "resources: {}", "move it under environment:"),
        ("experiment", "tolerations: []", "move it under environment:"),
        ("experiment", "cmd: train", "move it under run:"),
        ("experiment", "n_workers: 1", "move it under environment.replicas:"),
        ("experiment", "environment: {gpu: {limits: 1}}", "move it under resources:"),
        ("experiment", "scheduling: {priority: 1000001}", "scheduling.priority: '1000001' is out of range"),
        ("experiment", "scheduling: {placement_timeout: 0}", "scheduling.placement_timeout: no time at all"),
        ("experiment", "name: my run", "name: 'my run' is not a name"),
        ("experiment", "tags: a", "tags: 'a' is not a list"),
        ("experiment", "logging: {level: loud}", "write DEBUG, INFO, WARN, WARNING, ERROR, FATAL or CRITICAL"),
        ("experiment", "termination: {timeout: 0}", "termination.timeout: no time at all would end every run"),
        ("experiment", "termination: {ttl: soon}", "termination.ttl: 'soon' is not a duration"),
    ],
)
def test_what_a_kind_cannot_have_is_refused(kind, body, expected):
    assert expected in error(body, kind)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kind: experiment", "f:1: version: missing; start the file with `version: 1`"),
        (
            "version: 1",
            "f:1: kind: missing; write `kind:` with experiment, group, job, build, notebook, tensorboard, service"
            " or pipeline",
        ),
        (
            "version: 1.1\nkind: experiment",
            "f:1: version: version '1.1' has no such kind; write `version: 1`,"
            " or for Polyaxon 1.1 and 2.x `kind: component` or `kind: operation`",
        ),
    ],
)
def test_version_and_kind_are_required(text, expected):
    assert refusal(read, [Source("f", text)]) == [expected]


def test_termination_has_durations_and_takes_max_restarts_from_the_environment():
    assert spec("""
        environment: {max_restarts: 2}
        termination: {timeout: 1h30m, stall_timeout: 90, grace_period: 0, ttl: 1d, max_disruptions: 0}
    """).termination == Termination(
        timeout=5400, stall_timeout=90, grace_period=0, ttl=86400, max_disruptions=0, max_restarts=2
    )


def test_keys_that_were_always_ignored_give_warnings():
    found = warnings("logging: {path: /a}\nenvironment: {tensorflow: {n_workers: 1, default_worker: {config: {a: 1}}}}")
    assert [warning.split(": ")[1] for warning in found] == [
        "logging.path",
        "environment.tensorflow.default_worker.config",
    ]


def test_scheduling_has_defaults_and_takes_templates_and_durations():
    assert spec("").scheduling == Scheduling()
    assert spec("""
        params: {rank: -5}
        scheduling:
          {priority: "{{ rank }}", allow_preemption: yes, placement_timeout: 2m, scheduler_name: volcano, queue: q}
    """).scheduling == Scheduling(
        priority=-5, allow_preemption=True, placement_timeout=120, scheduler_name="volcano", queue="q"
    )

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.formats.core.reading import AcceptedParams, CommandLineText
from polyaxon.formats.reader import read, side_files
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.workload import Completion, Workload
from tests.formats.samples import refusal
from tests.support.nni import SPACE, SPELLINGS, config, local_config, reading, task_role

STORAGES = {
    "nfs": {"mount_path": "/tmp/mount", "nfs": {"server": "nfs.invalid", "path": "/export"}},
    "azure": {"mount_path": "/tmp/mount", "azure": {"account": "acme", "share": "runs", "key": "AcmeKey"}},
    "pvc": {"mount_path": "/mnt/nni"},
}
NESTED = {"layer": {"_type": "choice", "_value": [{"_name": "none"}, {"_name": "conv", **SPACE}]}}


def paths(value, path=()):
    for step, inner in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield (*path, step)
        yield from paths(inner, (*path, step))


def changed(document, path, value):
    copy = holder = json.loads(json.dumps(document))
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return copy


def recased(value, change):
    if isinstance(value, dict):
        return {change(key): inner if key == "searchSpace" else recased(inner, change) for key, inner in value.items()}
    return [recased(inner, change) for inner in value] if isinstance(value, list) else value


def errors(document, *args):
    return [re.sub(r"^c\.yml:\d+: ", "", problem) for problem in refusal(reading, document, *args)]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_roles_and_storage(spelling, storage):
    image = {"image" if spelling == "v1" else "dockerImage": "ps:1"}
    roles = [
        task_role(spelling, "Param_Server", "serve", 1, -1, 0, (0, 1, 512)) | image,
        task_role(spelling, succeeded=2),
    ]

    spec = reading(config(spelling, storage, roles, account="runner")).spec

    assert [(role.name, role.count, role.command, role.image, role.port, role.completion) for role in spec.roles] == [
        ("param-server", 1, "serve", "ps:1", 4000, Completion(min_failed=None, min_succeeded=None)),
        ("worker", 2, "train", "msranni/nni:latest", 4001, Completion(min_failed=1, min_succeeded=2)),
    ]
    assert [{name: bounds.limits for name, bounds in role.default.resources.items()} for role in spec.roles] == [
        {"cpu": 1, "memory": 512},
        {"cpu": 2, "memory": 4096, "gpu": 1},
    ]
    assert spec.environment.storage.model_dump(exclude_none=True) == STORAGES[storage]
    assert spec.environment.service_account == "runner"
    assert Workload.model_validate(spec.model_dump(mode="json")) == spec


@pytest.mark.parametrize("change", [str.lower, str.upper, lambda key: re.sub("([A-Z]+)", r"_\1", key).lower()])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_keys_are_read_in_any_case(spelling, change):
    document = config(spelling, "azure")

    assert reading(recased(document, change)).spec == reading(document).spec


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_required_field_is_one_error_when_it_is_missing(spelling, storage):
    document = config(spelling, storage)
    keys = [path for path in paths(document) if isinstance(path[-1], str)]

    for path in keys:
        if path not in [("frameworkcontrollerConfig", "storage"), ("searchSpace", "x")]:
            (problem,) = errors(changed(document, path, None))
            holder = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path[:-1])
            assert re.match(rf"{re.escape(holder)}\.\w+: missing or empty", f".{problem}"), (path, problem)


def test_v1_may_leave_the_kind_of_storage_to_its_block():
    assert reading(changed(config("v1"), ("frameworkcontrollerConfig", "storage"), None)).spec.environment.storage.nfs


def test_the_local_service_runs_one_process_from_its_code_folder():
    v2 = local_config("python a.py", trialGpuNumber=2, trialCodeDirectory="../src")
    v1 = config(trainingService=None, trainingServicePlatform="local")
    del v1["trainingService"]

    for found in map(reading, [v2, v1 | {"trial": {"command": "python a.py", "gpuNum": 2, "codeDir": "../src"}}]):
        (role,) = found.spec.roles
        assert (found.commands, found.code_folder) == (["python a.py"], "../src")
        assert (role.count, role.image, role.default.resources.gpu.limits) == (1, None, 2)


def test_limits_become_the_sweeps_and_the_trials():
    found = reading(config(maxTrialNumber=7, maxExperimentDuration="2h", maxTrialDuration=90, experimentName="my run!"))

    assert (found.trials, found.operation.search.max_duration, found.spec.termination.timeout) == (7, 7200, 90)
    assert (found.spec.name, found.warnings) == ("my-run", [])


@pytest.mark.parametrize("tuner", ["Random", "GridSearch", "TPE", "GPTuner"])
def test_a_config_with_no_limit_says_that_it_runs_until_stopped(tuner):
    found = reading(config("v1", tuner={"builtinTunerName": tuner}, maxExecDuration="999d"))

    assert (found.trials, found.operation.search.max_duration) == (None, None)
    assert [warning.path for warning in found.warnings] == ["maxTrialNum"]


def test_tuners_and_the_assessor_keep_their_arguments_and_nnis_defaults():
    def sweep(name, assessor=None, **args):
        return reading(
            config(tuner={"name": name, "classArgs": args}, assessor=assessor, maxTrialNumber=30)
        ).operation.search

    tpe, gp = sweep("TPE", seed=0), sweep("GP", utility="ucb", kappa=2, cold_start_num=4).bo
    stopping = sweep("random", {"name": "Medianstop", "classArgs": {"optimize_mode": "minimize", "start_step": 5}})

    assert (tpe.tpe.n_initial_trials, tpe.objective.name, tpe.objective.sign, tpe.seed) == (20, "default", 1, 1)
    assert (gp.n_initial_trials, gp.n_iterations, gp.metric.sign) == (4, 26, -1)
    assert (gp.utility_function.acquisition_function, gp.utility_function.kappa) == ("ucb", 2)
    (rule,) = stopping.early_stopping
    assert (rule.metric, rule.policy.kind, rule.policy.min_reports) == ("intermediate", "median", 5)
    assert (stopping.algorithm, stopping.objective.sign, stopping.seed) == ("random_search", 1, 0)


ROLE = ("trainingService", "taskRoles", 0)


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        (["useAnnotation"], True, "useAnnotation: useAnnotation is not supported"),
        (["advisor"], {"name": "Hyperband"}, "advisor: advisor is not supported"),
        (["tuner", "name"], "Anneal", "tuner.name: the tuner 'Anneal' is not supported; write Random, GridSearch, TPE"),
        (["tuner"], {"className": "my.Tuner"}, "tuner.className: className is not supported"),
        (["tuner", "classArgs"], {"optimise_mode": 1}, "optimise_mode: unknown key; did you mean optimize_mode?"),
        (["assessor"], {"name": "Curvefitting"}, "the assessor 'Curvefitting' is not supported; write Medianstop"),
        (["trainingService"], [{"platform": "local"}], "a hybrid training service is not supported"),
        (["trainingService"], {"platform": "remote", "machineList": []}, "the platform 'remote' is not supported"),
        (["trainingService", "configPath"], "f.yml", "trainingService.configPath: configPath is not supported"),
        (["trainingService", "storage", "storageType"], "s3", "the storage 's3' is not supported"),
        (["trial_concurrency"], 2, "trial_concurrency: this is also given as trialConcurrency"),
        (["maxTrialDuration"], "soon", "maxTrialDuration: 'soon' is not a duration"),
        ([*ROLE, "memorySize"], "4g", "taskRoles[0].memorySize: '4g' has an unknown unit"),
        ([*ROLE, "taskNumber"], 0, "taskRoles: no role has a replica"),
        ([*ROLE, "name"], "a b", "'a b' is not a role's name"),
        (ROLE[:2], [task_role(name="ps"), task_role(name="PS")], "taskRoles[1].name: another role is named ps too"),
        (["searchSpace", "x", "_type"], "unifrom", "searchSpace.x._type: the type 'unifrom' is not supported; did you"),
        (["searchSpace", "x", "_type"], "loguniform", "the bounds are the values themselves, not logarithms"),
        (["searchSpace", "x", "_type"], "quniform", "quniform takes 3 numbers; write [low, high, q]"),
        (["searchSpace", "x"], {"_type": "randint", "_value": [3, 3]}, "note that upper is left out"),
        (["searchSpace", "x"], {"_type": "choice", "_value": [{"_name": "a"}, 1]}, "_value[1]: other options of x"),
        (["searchSpace", "x"], {"_type": "choice", "_value": [SPACE]}, "a nested search space needs a name"),
        (["searchSpace", "x"], {"_type": "choice", "_value": [SPACE["x"]]}, "_value[0]: a nested search space needs"),
        (["searchSpace", "x"], {"_type": "choice", "_value": [{"_name": "a", "b": [SPACE]}]}, "b[0].x: a nested"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(path, value, expected):
    (problem,) = errors(changed(config(), path, value))

    assert expected in problem


def test_what_has_no_effect_is_warned_of_by_name_unless_it_is_off():
    document = config(nniManagerIp="10.0.0.1", debug=False, trialCommand="x", maxTrialNumber=1)
    document["trainingService"] |= {"namespace": "ml", "reuseMode": True, "uploadRetryCount": 2}
    document["trainingService"]["storage"] |= {"azureShare": "runs", "azureAccount": None}
    document["tuner"] = {"name": "GP", "classArgs": {"alpha": 0.1}}

    assert {warning.path for warning in reading(document).warnings} == {
        "nniManagerIp",
        "trialCommand",
        "trainingService.namespace",
        "trainingService.reuseMode",
        "trainingService.uploadRetryCount",
        "trainingService.storage.azureShare",
        "tuner.classArgs.alpha",
    }


def test_an_assessor_that_works_against_the_tuner_is_warned_of():
    (warning,) = reading(config(tuner={"name": "TPE"}, assessor={"name": "Medianstop"}, maxTrialNumber=9)).warnings

    assert "assessor: the assessor's mode is maximize and the tuner's minimize" in str(warning)


def test_an_option_may_hold_constants_and_its_name_is_text():
    option = {"_name": 1, "size": 3, "shape": [1, 2], "more": {"a": None}}

    found = reading(config(searchSpace={"x": {"_type": "choice", "_value": [option]}}))

    assert json.loads(found.spec.runtime_options.ordered_params) == {"x": option | {"_name": "1"}}
    assert [warning.path for warning in found.warnings] == ["searchSpace.x._value[0]._name"]


@pytest.mark.parametrize("written", ["{your_server}", "'{your_server}'"])
def test_a_placeholder_is_refused_at_its_line(written):
    text = json.dumps(config("v1"), indent=1).replace('"nfs.invalid"', written)
    line = text[: text.index(written)].count("\n") + 1

    assert refusal(read, [Source("c.yml", text)]) == [
        f"c.yml:{line}: frameworkcontrollerConfig.nfs.server: {{your_server}} is a placeholder;"
        " write your own server in its place"
    ]


def test_the_search_space_may_be_a_file_whose_mistakes_have_its_lines():
    document = config(searchSpace=None, search_space_file="s.json")

    assert side_files([Source("c.yml", json.dumps(document))], str.upper) == {"s.json": "S.JSON"}
    assert reading(document, files={"s.json": json.dumps(SPACE, indent="\t")}).spec == reading(config()).spec
    assert errors(document)[0].startswith("search_space_file: there is no file s.json")
    assert refusal(reading, document, files={"s.json": '{\n"x": {"_type": "normal",\n"_value": [0, -1]}}'}) == [
        "s.json:3: x._value: sigma is -1; write a number above 0"
    ]


def test_params_pin_their_axes_and_reach_the_trial_in_the_order_of_the_space():
    space = {"kind": {"_type": "choice", "_value": ["1", "b"]}, **NESTED, **SPACE}
    typed_in = {"x": "0.010", "layer": "{_name: conv, x: 1}", "kind": "1"}

    found = reading(config(searchSpace=space), {name: CommandLineText(text) for name, text in typed_in.items()})

    assert found.spec.runtime_options.ordered_params == '{"kind": "1", "layer": {"_name": "conv", "x": 1}, "x": 0.01}'
    assert (found.trials, found.warnings) == (1, [])
    assert reading(config(searchSpace=space), found.given_params).spec == found.spec


def test_a_param_that_the_space_lacks_is_refused_unless_a_stored_group_has_it():
    document = config(searchSpace=NESTED)

    assert refusal(reading, document, {"layers": 1}) == [
        "-P: layers: the search space has no layers; did you mean layer?"
    ]
    assert reading(document, AcceptedParams(layers=1)).spec.params["layers"] == 1


ODD = [None, "", "x", -1, 0, 1e308, 10**30, True, [], [None], [1, 2], [[1]], {}, {"a": None}, {"a": 1, "b": []}]
FULL = [
    config(spelling, storage, searchSpace=NESTED | {"q": {"_type": kind, "_value": [1, 9, 2]}}, maxTrialDuration="1h")
    | {"tuner": {"name": "GP", "classArgs": {"nu": 1, "seed": 1}}, "assessor": {"name": "Medianstop"}}
    for spelling, storage, kind in zip(SPELLINGS, STORAGES, ["qloguniform", "qlognormal", "quniform"], strict=True)
]


@given(st.sampled_from([(document, path) for document in FULL for path in paths(document)]), st.sampled_from(ODD))
def test_any_value_anywhere_gives_a_spec_or_problems(place, value):
    with suppress(InvalidSpec):
        assert reading(changed(*place, value)).spec.roles

import itertools
import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.formats.caliban import commented_json, request
from polyaxon.formats.caliban.config import MAX_JOBS
from polyaxon.formats.flags import JOB_NUMBER
from polyaxon.formats.reader import instantiate, read, side_files
from polyaxon.spec.problems import InvalidSpec, Source

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"))


def reading(config=None, params=None, **flags):
    document = {"caliban": 1, "command": ["train"], **flags} | ({} if config is None else {"experiment_config": "c"})
    files = {} if config is None else {"c": config if isinstance(config, str) else json.dumps(config)}
    return read([Source("submit", json.dumps(document, indent=2))], params, files=files)


def arguments(config):
    return [" ".join(shlex.split(command)[1:]) for command in reading(config).commands]


def errors(config=None, **flags):
    with pytest.raises(InvalidSpec) as raised:
        reading(config, **flags)
    return str(raised.value).splitlines()


@pytest.mark.parametrize(
    ("config", "jobs"),
    [
        ({}, [""]),
        (
            {"b": [1, 2], "c": "x", "a": [3, 4]},
            ["--b 1 --c x --a 3", "--b 2 --c x --a 3", "--b 1 --c x --a 4", "--b 2 --c x --a 4"],
        ),
        ([{"a": [1, 2]}, {"a": []}, [{"b": 0}], {}], ["--a 1", "--a 2", "--b 0", ""]),
        ({"fast": [True, False], "n": [0]}, ["--fast --n 0", "--n 0"]),
        ({"[ a, b ]": [[1, True], [2, False]], "c": ""}, ["--a 1 --b --c ", "--a 2 --c "]),
        ({"[a,b]": [1, [2, 3]]}, ["--a 1 --b [2, 3]"]),
        ({"sizes": [[1, 2], ["a", True, None, {"k": 1}]]}, ["--sizes [1, 2]", "--sizes ['a', True, None, {'k': 1}]"]),
        ('{"n": [1e3, 1.50, 0.00001, 1e16, "007"]}', ["--n 1000.0", "--n 1.5", "--n 1e-05", "--n 1e+16", "--n 007"]),
        ('# "one\r\n{\t"url": "s3://a#b,]", // two\r\n "q": ["\\"#",],\r\n}', ['--url s3://a#b,] --q "#']),
    ],
)
def test_a_config_expands_as_in_caliban(config, jobs):
    assert arguments(config) == jobs


@given(st.lists(st.lists(st.lists(st.integers(), max_size=3), max_size=3), min_size=1, max_size=3))
def test_each_job_is_found_by_its_number(grids):
    config = [{f"k{n}": axis for n, axis in enumerate(grid)} for grid in grids]
    points = [reversed(point) for grid in grids for point in itertools.product(*reversed(grid))]
    expected = [{f"k{n}": value for n, value in enumerate(point)} for point in points]

    assert reading(config).trials == len(expected)
    assert [reading(config, {JOB_NUMBER: n}).spec.params for n in range(len(expected))] == expected


@given(st.lists(TEXT), TEXT)
def test_arguments_stay_as_they_are(words, value):
    [command] = reading({"key": value}, command=["train", *words]).commands

    assert shlex.split(command) == ["train", *words, "--key", value]


def test_a_group_keeps_only_the_params_that_all_its_jobs_share():
    sweep = reading([{"same": 1, "a": [1, 2], "only": 3, "type": 1}, {"same": [1], "a": 1, "type": True}]).operation

    assert (sweep.kind, sweep.params, sweep.search.searched) == ("group", {"same": 1}, ["a", "only", "type"])
    assert sweep.search.concurrency == 3


def test_without_a_config_it_is_one_experiment():
    found = reading()

    assert (found.spec.kind, found.trials, found.commands) == ("experiment", None, ["train"])


def test_every_mistake_in_a_config_is_told_at_its_line():
    config = (
        '[{"ok": [[{"x": 1}]],\n"a b": 1,\n"[a,b]": [[1, 2], [3]],\n"[c]": 1},\n'
        '{"d": [1, null],\n"e": {},\n"f": 1e999,\n"g": "\\u0000"}, 7]'
    )

    assert [line.split(";")[0] for line in errors(config)] == [
        "c: [2]: '7' is not a map",
        "c:2: [0].a b: 'a b' is not a key",
        "c:3: [0].[a,b]: a list of 1 does not fit this key",
        "c:4: [0].[c]: '1' does not fit this key",
        "c:5: [1].d: null cannot be an argument",
        "c:6: [1].e: a map cannot be an argument",
        "c:7: [1].f: 'inf' is not finite",
        "c:8: [1].g: the character U+0000 cannot be stored or given to a process",
    ]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('// one\n{"a": 1\n"b": 2}', "c:3: not valid JSON at '\"b\":': expecting ',' delimiter"),
        ('{"a": True}', "true and false in lower case"),
        ('{"a": "C:\\data"}', "double each backslash"),
        ("# nothing", "c:1: the config is empty"),
        ("[" * 100_000, "nested over 32 deep"),
        ('{"a": ' + "9" * 5000 + "}", "too many digits"),
        ('"\\' * 400_000, "not valid JSON"),
        ({"a": list(range(MAX_JOBS + 1))}, "expands to 5,001 jobs"),
        ({f"k{n}": [0, 1] for n in range(20_000)}, "expands to countless jobs"),
        ({"a": [*range(200), "x" * 60_000], "b": ["", "y" * 60_000]}, "a job's arguments are over 100,000 bytes"),
    ],
    ids=range(10),
)
def test_a_config_that_cannot_be_used_is_refused_whole(config, message):
    [line] = errors(config)

    assert message in line


def test_what_caliban_passes_over_in_silence_is_pointed_out():
    twice, nothing = reading('{"a": 1, "b": 2,\n"a": 3, "[b,c]": [4, 5]}'), reading({"a": 1, "b": []})

    assert twice.commands == ["train --a 3 --b 4 --c 5"]
    assert [(warning.line, warning.path) for warning in twice.warnings] == [(2, "a"), (2, "[b,c]")]
    assert (nothing.trials, nothing.commands, nothing.warnings[0].path) == (0, [], "b")
    assert "expands to no job" in str(nothing.blockers[0])


def test_a_config_that_is_sent_but_not_named_is_pointed_out():
    found = read([Source("submit", '{"caliban": 1, "command": ["train"]}')], files={"c.json": '{"a": [1, 2]}'})

    assert str(found.warnings[0]).startswith("--experiment_config: this is not set, so `files` is not read")


def test_a_long_config_is_parsed_once_for_all_its_trials(monkeypatch):
    config, load, parsed = json.dumps([{"a": n, "b": "x"} for n in range(MAX_JOBS)]), commented_json.load, []
    monkeypatch.setattr(commented_json, "load", lambda source: parsed.append(source) or load(source))

    found = reading(config)

    assert len(found.commands) == 100
    assert instantiate(found.operation.trial, {JOB_NUMBER: MAX_JOBS - 1}, {}).command == "train --a 4999 --b x"
    assert len(parsed) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"gpu_spec": "2XV100"}, "--gpu_spec: '2XV100' is not a count"),
        ({"tpu_spec": "0xV2"}, "--tpu_spec: '0xV2' is not a count"),
        ({"tpu_spec": "4xV4"}, "--tpu_spec: a job has one host, and none of this type has 4 cores; write 8xV4, or"),
        ({"tpu_spec": "16xv6e"}, "--tpu_spec: a job has one host, and none of this type has 16 cores; write 1xv6e or"),
        ({"gpu_spec": "1xT4", "nogpu": True}, "--gpu_spec: this and --nogpu exclude"),
        ({"gpu_spec": "1xT4", "tpu_spec": "8xV2"}, "--gpu_spec: this and --tpu_spec exclude"),
        ({"min_cpu": "0.5"}, "--min_cpu: '0.5' is not a whole number of millicores; write 1500 for"),
        ({"min_mem": "2G"}, "--min_mem: '2G' is not a whole number of MB; write 2000 for"),
        ({"label": ["team"]}, "--label: 'team' is not a key with a value"),
        ({"xgroup": "!"}, "--xgroup: nothing of '!'"),
        ({"command": ["--epochs", "3"]}, "COMMAND: '--epochs' is no program"),
        ({"experiment_config": "c"}, "--experiment_config: the text of c was not sent"),
        ({"caliban": 2}, "submit:2: caliban: '2' is not allowed"),
        ({"params": {"lr": 1}}, "params: the only one here is `job number`"),
        ({"params": {JOB_NUMBER: 1}}, "params: the only one here is `job number`, from 0 to 0"),
    ],
)
def test_a_bad_flag_is_named(flags, message):
    [line] = errors(**flags)

    assert line.startswith(message)


@pytest.mark.parametrize(
    ("written", "name"), [("", "job"), ("My Run_1.5", "my-run-1.5"), ("_a_", "job--a--0"), ("é", "job---0")]
)
def test_names_are_sanitised_as_in_caliban(written, name):
    assert request.job_name(written) == name


def test_labels_become_tags_and_pod_labels():
    labels = ["--Learning.Rate=0.1", "2d=a=b c", "end_=_x.", "x" * 70 + "=" + "y" * 70, "?=lost", "2D=again"]

    found = reading(label=labels, xgroup="Paper #1", name="n" * 200)

    long = {"x" * 63: "y" * 63}
    assert found.spec.tags == ["learning_rate=0_1", "k2d=again", "end_=_x_", "x" * 63 + "=" + "y" * 63, "xgroup=paper1"]
    pod_labels = {"learning_rate": "0_1", "k2d": "again", "end": "x", **long, "xgroup": "paper1"}
    assert (found.spec.roles[0].default.labels, found.spec.name) == (pod_labels, "n" * 128)
    assert [str(warning).split(",")[0] for warning in found.warnings] == [
        "--label: '?=lost' is left out",
        "--label: '2D=again' replaces k2d=abc",
        "--name: the name is cut to 128 characters",
    ]


def test_a_stored_document_names_its_config_for_run_and_check():
    document = {"caliban": 1, "command": ["train"], "experiment_config": "jobs.json"}

    assert side_files([Source("stored.json", json.dumps(document))], str.upper) == {"jobs.json": "JOBS.JSON"}

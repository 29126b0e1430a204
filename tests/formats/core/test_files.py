import json

import pytest

from polyaxon.formats.core.parsing import decode
from polyaxon.formats.reader import merged_text, read
from polyaxon.spec.problems import Source
from tests.formats.samples import RUN, error, errors, refusal, source, spec

TEXT = """\
version: 1
kind: experiment
description: café 🎉
params: {city: Zürich}
run:
  cmd: python é.py\\
    --city={{ city }}
"""


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "  \n").encode(),
        TEXT.replace("experiment", "Experiment").encode(),
        f"%YAML 1.1\n---\n{TEXT}...\n---\n".encode(),
    ],
    ids=range(11),
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    result = read([decode("f.yaml", content)]).spec
    assert (result.kind, result.description, result.command) == ("experiment", "café 🎉", "python é.py --city=Zürich")


def test_a_polyaxonfiles_job_with_a_capital_is_no_manifest():
    assert read([Source("f.yaml", TEXT.replace("experiment", "Job"))]).spec.kind == "job"


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_is_read_with_its_escapes(indent):
    file = {"version": 1, "kind": "job", "params": {"a": "007", "b": 1e-5, "c": "🎉\\ud83c"}, "run": {"cmd": "x"}}
    assert read([Source("f.json", json.dumps(file, indent=indent))]).spec.params == file["params"]


def test_another_encoding_is_named_with_its_line():
    assert refusal(decode, "f.yaml", TEXT.replace("🎉", "").encode("cp1252")) == [
        "f.yaml:3: the byte 0xe9 is not UTF-8; save the file as UTF-8"
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"\xef\xbb\xbfa: 1\n\xe9", "f.yaml:2: the byte 0xe9 is not UTF-8; save the file as UTF-8"),
        ("\ufeffa: 1\n".encode("utf-16-le") + b"b", "f.yaml:2: the byte 0x62 is not UTF-16-LE; save the file as UTF-8"),
    ],
)
def test_a_bad_byte_after_a_byte_order_mark_is_named_with_its_line(content, expected):
    assert refusal(decode, "f.yaml", content) == [expected]


def test_own_keys_beat_merged_ones_and_the_first_merged_map_wins():
    params = spec("params: {a: &a {x: 1, y: 1}, b: &b {y: 2, z: 2}, c: {x: 3, <<: [*a, *b]}}").params
    assert params["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("name: a\nname: b", "f.yaml:4: name: duplicate key: this key is already on line 3"),
        ("run:\n\tcmd: x", "indent with spaces, not tabs"),
        ("run:\n\xa0\xa0cmd: x", "f.yaml:4: this line has a no-break space"),
        ("```", "remove the Markdown fence"),
        ("name: {{ a }}", 'put a value that starts with a template in quotes: "{{ name }}"'),
        ("run:\n  cmd: {{ a }} b", "put a value that starts with a template in quotes"),
        ("run:\n  cmd: echo a: b", "f.yaml:4: not valid YAML: mapping values are not allowed"),
        ('name: "open\ntags: []', "f.yaml:3: not valid YAML"),
        ('description: "C:\\data"', "a backslash starts an escape"),
        ("---\nname: b", "f.yaml:4: a second document starts here"),
        ("name: !include a", "the tag !include is not supported"),
        ("name: !!python/name:os.getcwd a", "the tag !!python/name:os.getcwd is not supported"),
        ("params: &a {b: *a}", "the alias *a has no anchor that ends before it"),
        ("params: {<<: 1}", "only maps can be merged"),
        ("description: a\0", "f.yaml:3: the character U+0000 is not allowed"),
        ('description: "a\\0"', "f.yaml:3: description: the character U+0000 cannot be stored"),
        ("description: \ud800", "the character U+D800 is not allowed"),
    ],
    ids=range(17),
)
def test_text_that_cannot_be_read_gets_its_cause(body, expected):
    assert expected in error(body)


@pytest.mark.parametrize(("text", "expected"), [("# nothing\n", "the file is empty"), ("- a", "the file holds a list")])
def test_a_file_that_is_not_a_map_is_refused(text, expected):
    assert expected in refusal(read, [Source("f.yaml", text)])[0]


def test_later_files_merge_maps_replace_lists_and_remove_emptied_keys():
    base = source("tags: [a, b]\nparams: {x: 1, y: 2}\nbuild: {image: old}\n" + RUN)
    result = read([base, Source("o.yaml", "tags: [c]\nparams: {y: 3}\nbuild:"), Source("empty.yaml", "")]).spec
    assert (result.tags, result.params, result.build.image) == (["c"], {"x": 1, "y": 3}, None)


@pytest.mark.parametrize(
    ("base", "override", "together"),
    [
        ("declarations: {a: 1, b: 1}", "params: {b: 2}", "params: {a: 1, b: 2}"),
        ("params: {a: 1, b: 1}", "declarations: {b: 2}", "params: {a: 1, b: 2}"),
        ("backend: mpi", "environment: {backend: native}", "backend: native"),
        (
            "environment: {config_map_refs: [a]}",
            "environment: {configmap_refs: [b]}",
            "environment: {config_map_refs: [b]}",
        ),
        (
            "environment: {persistence: {data: [a], outputs: o}}",
            "environment: {data_refs: [b]}",
            "environment: {data_refs: [b], artifact_refs: [o]}",
        ),
        (
            "environment: {mxnet: {n_workers: 1, n_ps: 1}}",
            "environment: {replicas: {n_workers: 3}}",
            "environment: {mxnet: {n_workers: 3, n_ps: 1}}",
        ),
        (
            "framework: mxnet\nenvironment: {replicas: {n_workers: 1, n_ps: 1}}",
            "environment: {tensorflow: {n_workers: 3}}",
            "environment: {tensorflow: {n_workers: 3, n_ps: 1}}",
        ),
        ("environment: {pytorch: {n_workers: 1}}", "framework: horovod", "environment: {horovod: {n_workers: 1}}"),
    ],
)
def test_files_of_different_generations_merge(base, override, together):
    files = [source(base), Source("o.yaml", override)]
    assert read(files).spec == read([Source("merged", merged_text(files))]).spec == spec(together)


def test_both_generations_of_a_build_merge():
    files = [source("build: {image: a, branch: b}", "build"), Source("o.yaml", "image: c")]
    assert read(files).spec == spec("image: c\nbranch: b", "build")


def test_both_spellings_in_one_of_several_files_are_refused():
    both, one = source("params: {a: 1}\ndeclarations: {a: 2}"), source("declarations: {a: 3}")
    for files in ([both, one], [one, both]):
        assert "declarations is the old name of params" in refusal(read, files)[0]


def test_each_problem_is_in_the_file_that_has_it():
    base = source("environment:\n  resources:\n    cpu: {requests: lots, limits: lots}")
    override = Source("o.yaml", "environment:\n  resources:\n    cpu: {limits: -1}")
    assert [line.split(": ")[:2] for line in refusal(read, [base, override])] == [
        ["f.yaml:5", "environment.resources.cpu.requests"],
        ["o.yaml:3", "environment.resources.cpu.limits"],
    ]


def test_problems_of_every_stage_come_at_once_and_none_follows_from_another():
    assert errors("""
        nmae: a
        params: {lr: 1, lr: 2, half: "{{ nothing / 2 }}"}
        framework: pytorch
        environment:
          resources: {memory: {limits: 512m}, cpu: {limits: "{{ half }}"}}
          replicas:
            n_workers: 2
            n_ps: 1
            worker: [{index: 2}]
        run:
          cmd: python train.py \\
            --lr={{ lr }} \\
            --seed={{ seed }}
    """) == [
        "f.yaml:3: nmae: unknown key; did you mean name?",
        "f.yaml:4: params.lr: duplicate key: this key is already on line 4; keep one of them",
        "f.yaml:4: params.half: nothing is not defined; add it to params, or pass -P nothing=VALUE",
        "f.yaml:7: environment.resources.memory.limits: '512m' means thousandths of a byte to Kubernetes; write 512Mi",
        "f.yaml:10: environment.replicas.n_ps: pytorch has no parameter servers; remove n_ps",
        "f.yaml:11: environment.replicas.worker[0].index: 2 is out of range, since n_workers is 2; "
        "write 0 to 1, or raise n_workers",
        "f.yaml:15: run.cmd: seed is not defined; add it to params, or pass -P seed=VALUE",
    ]


def test_a_file_dumps_back_to_what_was_written():
    written = source("""
        params:
          code: "007"
          lr: 1e-5
        environment:
          configmap_refs:
          - settings
          resources:
            memory:
              limits: 2Gi
        run:
          cmd: |
            cd src
            train {{ lr }}
    """)
    assert merged_text([written]) == written.text

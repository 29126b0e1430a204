import pytest

from polyaxon.formats.reader import merged_text, read, side_files, with_flags
from polyaxon.spec.problems import Source
from tests.formats.polyaxon.v1_1.files import JOB, error, main, reading, sources, spec, warnings
from tests.formats.samples import refusal

BASE = """
    kind: component
    tags: [a]
    run:
      kind: job
      environment: {nodeSelector: {zone: x, disk: ssd}}
      container: {image: base, command: [train], args: [--a, --b]}
"""
PATCH = """
    tags: [b]
    runPatch:
      environment: {nodeSelector: {zone: y}}
      container: {image: new, args: [--b, --c], workingDir: /w}
"""


@pytest.mark.parametrize(
    ("strategy", "image", "args", "selector", "tags"),
    [
        ("post_merge", "new", ["--a", "--b", "--c"], {"zone": "y", "disk": "ssd"}, ["a", "b"]),
        ("pre_merge", "base", ["--b", "--c", "--a"], {"zone": "x", "disk": "ssd"}, ["b", "a"]),
        ("replace", "new", ["--b", "--c"], {"zone": "y"}, ["b"]),
        ("isnull", "base", ["--a", "--b"], {"zone": "x", "disk": "ssd"}, ["a"]),
    ],
)
@pytest.mark.parametrize("as_preset", [False, True])
def test_a_patch_applies_by_its_strategy(as_preset, strategy, image, args, selector, tags):
    patch = f"{PATCH}    patchStrategy: {strategy}\n"

    found = spec(BASE, patch) if as_preset else spec(f"{patch}    pathRef: c.yaml", files={"c.yaml": BASE})

    (role,) = found.roles
    assert role.template.main == {
        "name": "main",
        "image": image,
        "command": ["train"],
        "args": args,
        "workingDir": "/w",
    }
    assert (role.default.node_selector, found.tags) == (selector, tags)


def test_a_patch_that_names_no_role_reaches_all():
    job = "run: {kind: pytorchjob, master: {container: {image: i}}, worker: {replicas: 2, container: {image: j}}}"

    found = spec(job, "runPatch: {container: {args: [--x]}}", "runPatch: {worker: {replicas: 3}}")

    assert [(role.name, role.count, role.template.main["args"]) for role in found.roles] == [
        ("master", 1, ["--x"]),
        ("worker", 3, ["--x"]),
    ]


def test_a_patchs_variable_replaces_its_namesake():
    base = "run: {kind: job, container: {image: i, env: [{name: A, value: 1}, {b_c: 2}]}}"

    assert main(base, "env: {A: 3}")["env"] == [{"name": "A", "value": "3"}, {"name": "b_c", "value": "2"}]


def test_path_refs_are_followed_from_the_file_that_names_them():
    texts = {"ops/gpu.yaml": "pathRef: ../lib/c.yaml\nparams: {n: 2}", "lib/c.yaml": "cmd: train {{ n }}", "x": "y"}
    first = sources("kind: operation\npathRef: ./ops/gpu.yaml")

    files = side_files(first, texts.get)

    assert list(files) == ["ops/gpu.yaml", "lib/c.yaml"]
    assert read(first, files=files).spec.roles[0].template.arguments == ["/bin/sh", "-c", "set -e\ntrain 2"]


def test_a_mistake_in_a_referred_file_has_that_files_line():
    files = {"c.yaml": "kind: component\nrun:\n  kind: job\n  container: {image: i, comand: [x]}"}

    assert refusal(read, [Source("jobs/op.yaml", "pathRef: c.yaml")], files=files) == [
        "jobs/c.yaml:4: run.container.comand: unknown key; did you mean command?"
    ]


def test_a_step_of_a_pipeline_may_be_an_operation_with_a_path_ref():
    texts = {"a/op.yaml": "pathRef: b/c.yaml", "a/b/c.yaml": "pathRef: d.yaml", "a/b/d.yaml": "cmd: train {{ n }}"}
    first = [Source("p.yaml", "version: 1\nkind: pipeline\nsteps: {one: {file: a/op.yaml, params: {n: 4}}}")]

    (step,) = read(first, files=side_files(first, texts.get)).operation.steps

    assert step.child.operation.roles[0].template.arguments[-1] == "set -e\ntrain 4"


@pytest.mark.parametrize(
    ("text", "files", "expected"),
    [
        (
            "pathRef: a",
            {"a": "pathRef: b", "b": "pathRef: a"},
            "b:1: pathRef: these files refer to each other in a cycle",
        ),
        ("pathRef: '0'", {str(n): f"pathRef: '{n + 1}'" for n in range(20)}, "7:1: pathRef: this is a chain of over 8"),
        ("pathRef: a", {}, "f.yaml:1: pathRef: there is no file a"),
        ("pathRef: a", {"a": "[1]"}, "f.yaml:1: pathRef: a holds no component"),
        ("pathRef: a", {"a": "version: 1\nkind: job"}, "a:2: kind: 'job' is not allowed here"),
        ("urlRef: https://example.com/c.yaml", {}, "f.yaml:1: urlRef: a urlRef is not fetched"),
        ("hubRef: slack", {}, "f.yaml:1: hubRef: there is no hub here, and 'slack' is not built in"),
        ("dagRef: a", {}, "f.yaml:1: dagRef: only an operation within a dag has a dagRef"),
        ("hubRef: kaniko\npathRef: a", {}, "f.yaml:2: pathRef: an operation has one of"),
        (f"{JOB}patchStrategy: merge", {}, "f.yaml:2: patchStrategy: 'merge' is not a strategy"),
        ("runPatch: {container: {image: i}}", {}, "f.yaml:1: runPatch: there is no run to patch"),
        ("kind: component", {}, "f.yaml:1: run: there is nothing to run"),
        (f"{JOB}terminaton: {{}}", {}, "f.yaml:2: terminaton: unknown key; did you mean termination?"),
        ("resources: {gpus: 1}\ncmd: x", {}, "f.yaml:1: resources.gpus: this is no resource; did you mean gpu?"),
    ],
)
def test_what_cannot_be_composed_is_refused_by_name(text, files, expected):
    assert error(text, files=files).startswith(expected)


def test_files_that_multiply_through_dags_are_stopped():
    fan = "run: {{kind: dag, operations: [{}]}}"
    files = {str(n): fan.format(", ".join([f"{{pathRef: '{n + 1}'}}"] * 30)) for n in range(6)} | {"6": JOB}

    assert "counting each use of a file, there are over 100,000 values" in error("pathRef: '0'", files=files)


def test_a_preset_names_no_component():
    assert error(JOB, "pathRef: c.yaml").startswith("p1.yaml:1: pathRef: a further -f file is a preset")


def test_a_preset_of_the_server_is_named():
    assert warnings(f"{JOB}presets: [gpu]") == [
        "f.yaml:2: presets: the server keeps no presets, so gpu is not applied; give its file with a further -f"
    ]


def test_the_merged_text_reads_as_its_files_do():
    several, files = sources("pathRef: c.yaml\nparams: {n: '1'}", PATCH, "cmd: x {{ n }}"), {"c.yaml": BASE}

    merged = merged_text(several, files)

    assert "pathRef" not in merged
    assert read([Source("f.yaml", merged)]).spec == read(several, files=files).spec


def test_the_short_keys_make_a_job():
    found = main("cmd: [a, b]\nenv: {A: x}\nresources: {cpu: 1..2, memory: 1Gi, gpu: 1}\ncontainer: {image: i}")

    assert found == {
        "name": "main",
        "image": "i",
        "command": ["/bin/sh", "-c"],
        "args": ["set -e\na\nb"],
        "env": [{"name": "A", "value": "x"}],
        "resources": {
            "requests": {"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": "1"},
            "limits": {"cpu": "2", "nvidia.com/gpu": "1"},
        },
    }


def test_cmd_replaces_the_whole_command_unless_the_base_wins():
    assert main(BASE, "cmd: x")["args"] == ["set -e\nx"]
    assert main(BASE, "cmd: x\npatchStrategy: pre_merge")["args"] == ["--a", "--b"]


def test_keys_may_be_in_snake_case_but_a_users_own_are_kept():
    found = spec("""
        kind: component
        inputs: [{name: my_map, is_optional: true, value: {a_b: 1}}]
        run: {kind: job, environment: {node_selector: {my_key: x}}, container: {image: i, working_dir: /w}}
    """)

    assert (found.params, found.roles[0].default.node_selector) == ({"my_map": {"a_b": 1}}, {"my_key": "x"})
    assert found.roles[0].template.main["workingDir"] == "/w"


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        (f"version: 1\nkind: component\n{JOB}", "polyaxon/v1.1"),
        (f"version: 1\n{JOB}", "polyaxon/v1.1"),
        ("version: 1\nkind: job\nrun: {cmd: x}", ""),
    ],
)
def test_the_kind_chooses_the_reader(text, dialect):
    assert spec(text).dialect == dialect


def test_a_sweeps_flags_and_section_reach_a_matrix():
    grid = f"{JOB}matrix: {{kind: grid, params: {{n: {{kind: range, value: [0, 9, 1]}}}}}}"

    found = read(with_flags(sources(grid, "sweep: {max_trials: 4}", "tags: [a]"), {"concurrency": 3}))

    assert (found.trials, found.operation.search.concurrency) == (4, 3)


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        (JOB, None),
        ("cmd: python train.py", "."),
        ("container: {image: i, workingDir: '{{ globals.run_artifacts_path }}/uploads'}", "."),
        (f"{JOB}mount: [src]", "src"),
    ],
)
def test_code_is_uploaded_unless_the_image_has_it(text, folder):
    assert reading(text).code_folder == folder


def test_a_file_may_expect_its_code_in_the_folder_code():
    found = reading(JOB + "build: {hubRef: kaniko, params: {context: '{{ globals.run_artifacts_path }}/code'}}")

    assert (found.code_folder, found.spec.build.context.rpartition("/")[2]) == (".", "code")
    assert found.spec.build.context == found.spec.build.prepared_in.code == found.spec.context.code


@pytest.mark.parametrize(
    ("first", "component", "works_in", "folder"),
    [
        ("ops/grid.yaml", "../job.yaml", "uploads", ".."),
        ("grid.yaml", "lib/job.yaml", "uploads/src", "lib"),
        ("grid.yaml", "a/b/job.yaml", "uploads/a/b", "."),
        ("/home/lib/grid.yaml", "job.yaml", "uploads/lib/", ".."),
    ],
)
def test_the_code_is_found_from_the_components_file(first, component, works_in, folder):
    text = f"container: {{image: i, workingDir: '{{{{ globals.run_artifacts_path }}}}/{works_in}'}}"

    assert read([Source(first, f"pathRef: {component}")], files={component: text}).code_folder == folder


def test_an_operation_with_a_command_of_its_own_has_the_code():
    found = reading("pathRef: ../shared.yaml\ncmd: python train.py", files={"../shared.yaml": "cmd: 'true'"})

    assert found.code_folder == "."


def test_a_misspelt_kind_is_named():
    assert error(f"version: 1.1\nkind: componet\n{JOB}").startswith("f.yaml:2: kind: 'componet' is not allowed here")

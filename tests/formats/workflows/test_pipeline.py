import json
import textwrap

import pytest

from polyaxon.formats import reader
from polyaxon.formats.core.limits import MAX_STEPS
from polyaxon.formats.summary import summarise
from polyaxon.spec.problems import Source
from polyaxon.spec.workload import Scope
from tests.formats import samples
from tests.formats.samples import refusal

FIRST = "steps:\n  a: {run: {cmd: one}}\n"
"""The next step is on line 5."""
TRAIN = "version: 1\nkind: experiment\nparams: {lr: 1, data: here}\nrun: {cmd: 'train {{ lr }} {{ data }}'}\n"
SWEEP = TRAIN.replace("experiment", "group") + "hptuning: {matrix: {x: {values: [1, 2, 3]}}}\n"
KUBEFLOW = json.dumps(
    {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": "job"},
        "spec": {
            "pytorchReplicaSpecs": {
                "Master": {"template": {"spec": {"containers": [{"name": "pytorch", "image": "i", "command": ["t"]}]}}}
            }
        },
    }
)


def reading(body, files=None, **params):
    sources = [samples.source(body, "pipeline")]
    return reader.read(sources, params, files=reader.side_files(sources, (files or {}).get))


def steps(body, files=None, **params):
    return {step.name: step for step in reading(body, files, **params).operation.steps}


def errors(body, files=None, **params):
    return refusal(reading, body, files, **params)


def bound(step, **outputs):
    values = {name: outputs[reference.name] for name, reference in step.references.items()}
    return reader.instantiate_step(step, Scope(values=values))


def test_edges_come_from_needs_and_from_references_and_order_the_steps():
    found = steps("""
        steps:
          report: {needs: train-2, run: {cmd: "report {{ steps.prepare.id }}"}}
          train-2: {when: steps.prepare.outputs.n > 1, run: {cmd: train}}
          other: {run: {cmd: "echo '{{ 'steps.train.id' }}' {% raw %}{{ steps.nope }}{% endraw %} steps.x.id"}}
          prepare: {run: {cmd: prepare}}
    """)

    assert [(name, step.needs) for name, step in found.items()] == [
        ("other", []),
        ("prepare", []),
        ("train-2", ["prepare"]),
        ("report", ["train-2", "prepare"]),
    ]
    assert found["other"].child.operation.command == "echo 'steps.train.id' {{ steps.nope }} steps.x.id"


@pytest.mark.parametrize(
    ("template", "names"),
    [
        ("{{ steps.a.outputs.model.pt }}", ["model.pt"]),
        ("{{steps.a.outputs.ckpt/epoch-3.pt}}", ["ckpt/epoch-3.pt"]),
        ("{{ steps.a.outputs.val/acc > 0.9 }}", ["val/acc"]),
        ("{{ (steps.a.outputs.n/2 + steps.a.outputs.m-1) | int }}", ["n", "m"]),
        ("{{ steps.a.outputs.n-steps.a.outputs.m }}", ["n", "m"]),
        ("{{ steps.a.outputs.path.split('/')[0] }}", ["path"]),
        ("{{ steps['a'].outputs['top 1'] }}", ["top 1"]),
        ("{% for x in steps.a.outputs.all %}{{ x }}{% endfor %}", ["all"]),
        ("{{ steps.a.outputs }}", [""]),
    ],
)
def test_a_reference_ends_where_its_name_does(template, names):
    step = steps(FIRST + f"  b: {{run: {{cmd: {json.dumps('x ' + template)}}}}}")["b"]

    assert [reference.name for reference in step.references.values()] == names


def test_values_keep_their_types_and_decide_replicas_and_resources():
    step = steps(
        FIRST
        + textwrap.indent(
            textwrap.dedent("""
                b:
                  framework: pytorch
                  params:
                    sizes: "{{ steps.a.outputs.sizes }}"
                    tag: "{{ steps.a.outputs.tag }}"
                    more: "{{ sizes[0] + 1 }}"
                  environment:
                    replicas: {n_workers: "{{ steps.a.outputs.n - 1 }}"}
                    resources: {memory: {requests: "{{ steps.a.outputs.n * 100 }}"}}
                    env: {TAG: "{{ tag }}"}
                  run: {cmd: "train {{ more }}"}
            """),
            "  ",
        )
    )["b"]

    spec = bound(step, sizes=[4, 8], tag="007", n=3.0).operation

    assert step.child.is_provisional
    assert spec.params == {"sizes": [4, 8], "tag": "007", "more": 5}
    assert [(role.name, role.count) for role in spec.roles] == [("master", 1), ("worker", 2)]
    assert spec.roles[0].default.resources.memory.requests == 300
    assert (spec.command, spec.environment.env) == ("train 5", {"TAG": "007"})


@pytest.mark.parametrize("value", ["{{ 7 * 7 }}", "{{ experiments.1.outputs.key }}", {"for": {"len": 2, "do": 1}}])
@pytest.mark.parametrize("runs", ["run: {cmd: x}", "file: train.yaml", "file: sweep.yaml"])
def test_a_value_is_never_read_as_a_template(value, runs):
    body = FIRST + f"  b: {{params: {{data: '{{{{ steps.a.outputs.v }}}}'}}, {runs}}}"
    child = bound(steps(body, {"train.yaml": TRAIN, "sweep.yaml": SWEEP})["b"], v=value)
    spec = child.operation
    if spec.search:
        spec = reader.instantiate(spec.trial, child.params | {"x": 2}, {})

    assert (spec.params["data"], spec.environment.outputs_refs) == (value, [])


def test_an_axis_from_an_earlier_step_stays_data_in_each_trial():
    body = "  b: {hptuning: {matrix: {x: {values: '{{ steps.a.outputs.xs }}'}}}, run: {cmd: 'train {{ x }}'}}"
    step = steps(FIRST + body)["b"]

    sweep = bound(step, xs=["a", "b; {{ 1 }}"]).operation
    trial = reader.instantiate(sweep.trial, {"x": "b; {{ 1 }}"}, {})

    assert (step.child.kind, step.child.is_provisional) == ("group", True)
    assert (trial.command, trial.environment.env) == ('train "${POLYAXON_VALUE_1}"', {"POLYAXON_VALUE_1": "b; {{ 1 }}"})


@pytest.mark.parametrize(
    ("section", "value", "message"),
    [
        ("roles: '{{ steps.a.outputs.v }}'", {"w": {"cmd": "reboot"}}, "may not give a command"),
        ("run: {cmd: x}, build: {image: i, build_steps: ['pip install {{ steps.a.outputs.v }}']}", "a; b", "a build"),
        ("run: {cmd: x}, build: {image: i, env_vars: [[A, '{{ steps.a.outputs.v }}']]}", "$HOME", "a build"),
        ("run: '{{ steps.a.outputs.v }}'", {"cmd": "reboot"}, "is not a map"),
    ],
)
def test_a_value_gives_no_command_by_another_way(section, value, message):
    [problem] = refusal(bound, steps(FIRST + f"  b: {{{section}}}")["b"], v=value)

    assert message in problem


def test_a_step_has_the_params_of_its_pipeline_that_it_uses():
    found = steps(
        """
        params: {lr: 0.1, flags: --a --b, steps: 100}
        steps:
          none: {run: {cmd: prepare}}
          some: {run: {cmd: "train {{ lr }} {{ flags }} {{ steps }}"}}
          twice: {params: {lr: "{{ lr * 2 }}"}, run: {cmd: "train {{ lr }}"}}
          own: {params: {lr: 5}, run: {cmd: "train {{ lr }}"}}
          file: {file: train.yaml, params: {lr: "{{ lr }}"}}
          bare: {file: train.yaml}
        """,
        {"train.yaml": TRAIN},
        lr=0.2,
    )

    assert {name: (step.child.operation.command, step.child.operation.params) for name, step in found.items()} == {
        "none": ("prepare", {}),
        "some": ("train 0.2 --a --b 100", {"lr": 0.2, "flags": "--a --b", "steps": 100}),
        "twice": ("train 0.4", {"lr": 0.4}),
        "own": ("train 5", {"lr": 5}),
        "file": ("train 0.2 here", {"lr": 0.2, "data": "here"}),
        "bare": ("train 1 here", {"lr": 1, "data": "here"}),
    }
    assert [step.child.template for step in found.values()] == [None] * 6


def test_a_given_param_that_reaches_no_step_is_refused():
    body = "steps: {a: {params: {lr: 5}, run: {cmd: 'train {{ lr }}'}}}"

    assert errors(body, lr=1) == [
        'params.lr: no step takes lr from the pipeline; write `lr: "{{ lr }}"` in the params of each that should'
    ]


def test_the_pipelines_sections_are_defaults_for_its_steps():
    found = reading(
        """
        params: {image: base}
        build: {image: "{{ image }}", build_steps: [make]}
        environment: {env: {A: 1, B: 2}}
        termination: {timeout: 1m}
        steps:
          plain: {run: {cmd: x}, environment: {env: {B: 3}}}
          own: {run: {cmd: x}, build: {image: other}, termination: {timeout: 5}}
          file: {file: train.yaml}
          foreign: {file: job.json, environment: {env: {C: "{{ image }}"}}}
        """,
        {"train.yaml": TRAIN, "job.json": KUBEFLOW},
    )
    plain, own, file, foreign = (step.child for step in found.operation.steps)

    assert [(one.operation.build.image, one.operation.build.steps) for one in (plain, own, file)] == [
        ("base", ["make"]),
        ("other", []),
        ("base", ["make"]),
    ]
    assert [one.operation.termination.timeout for one in (plain, own, file)] == [60, 5, 60]
    assert plain.operation.environment.env == {"A": "1", "B": "3"}
    assert (foreign.operation.runtime, foreign.operation.environment.env) == ("pytorchjob", {"C": "base"})
    assert list(map(str, found.warnings)) == [
        "f.yaml:11: steps.foreign.file: this is no polyaxonfile, "
        "so the pipeline's environment, termination, build do not apply"
    ]


def test_files_are_found_from_the_file_that_names_them_and_run_in_their_folders():
    nni = "trialCommand: t\ntrialConcurrency: 1\nmaxTrialNumber: 2\nsearchSpaceFile: ./space.json\n"
    files = {
        "sub/inner.yaml": "version: 1\nkind: pipeline\nparams: {d: 1}\n"
        "steps: {t: {file: [../train.yaml, more.yaml], params: {data: '{{ d }}'}}, n: {file: nni/c.yml}}",
        "train.yaml": TRAIN,
        "sub/more.yaml": "params: {lr: 7}",
        "sub/nni/c.yml": nni + "tuner: {name: Random}\ntrainingService: {platform: local}",
        "sub/nni/space.json": '{"x": {"_type": "choice", "_value": [1, 2]}}',
    }
    found = steps(
        FIRST + "  b: {file: sub/inner.yaml, params: {d: '{{ steps.a.outputs.v }}'}}\n"
        "  c: {file: sub/inner.yaml, folder: .}",
        files,
    )

    t, n = bound(found["b"], v="a b").operation.steps

    assert (found["b"].folder, found["c"].folder, t.folder, n.folder) == ("sub", "", "..", "nni")
    assert (t.child.operation.command, n.child.kind) == ('train 7 "${POLYAXON_VALUE_1}"', "group")


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("b: {needs: [aa], run: {cmd: x}}", "f.yaml:5: steps.b.needs[0]: there is no step aa; write a or b"),
        ("b: {need: [a], run: {cmd: x}}", "f.yaml:5: steps.b.need: unknown key; did you mean needs?"),
        ("b: {needs: b, run: {cmd: x}}", "f.yaml:5: steps.b.needs: the steps form a cycle: b needs b; remove"),
        (
            "b: {needs: [c], run: {cmd: x}}\n  c: {run: {cmd: 'x {{ steps.b.id }}'}}",
            "f.yaml:5: steps.b.needs[0]: the steps form a cycle: b needs c needs b; remove",
        ),
        (
            "train: {run: {cmd: x}}\n  c:\n    run:\n      cmd: |\n        one\n        {{ steps.trian.outputs.m }}",
            "f.yaml:10: steps.c.run.cmd: there is no step trian; did you mean train?",
        ),
        ("b: {run: {cmd: 'x {{ steps.a.output.m }}'}}", "f.yaml:5: steps.b.run.cmd: steps.a.output is not a reference"),
        ("b: {run: {cmd: 'x {{ step.a.outputs.m }}'}}", "f.yaml:5: steps.b.run.cmd: step is not defined"),
        ("b: {run: {cmd: 'x {{ steps.a.id }} {{ lr }}'}}", "f.yaml:5: steps.b.run.cmd: lr is not defined"),
        ("b: {run: {cmd: 'x {{ steps.a.outputs.../../x }}'}}", "f.yaml:5: steps.b.run.cmd: ../../x is not within"),
        (
            "b: {run: {cmd: 'x {{ item }}'}}",
            "f.yaml:5: steps.b.run.cmd: item is not defined; only a step with for_each",
        ),
        ("b: {when: 'steps.a.outputs.m > limit', run: {cmd: x}}", "f.yaml:5: steps.b.when: limit is not defined"),
        ("b: {when: '{{ steps.a.outputs.m > }}', run: {cmd: x}}", "f.yaml:5: steps.b.when: not a valid template"),
        ("b: {for_each: 3, run: {cmd: x}}", "f.yaml:5: steps.b.for_each: '3' is not a list"),
        ("b: {trigger: one_failed, run: {cmd: x}}", "f.yaml:5: steps.b.trigger: a trigger is about the steps"),
        (
            "b: {needs: a, trigger: all_dome, run: {cmd: x}}",
            "f.yaml:5: steps.b.trigger: 'all_dome' is not allowed here",
        ),
        ("b: python x.py", "f.yaml:5: steps.b: a step is a map"),
        ("b c: {run: {cmd: x}}", "f.yaml:5: steps.b c: this cannot name a step"),
        ("b: {kind: notebook}", "f.yaml:5: steps.b: a notebook runs until it is stopped"),
        ("b: {schedule: {every: 1h}, run: {cmd: x}}", "f.yaml:5: steps.b.schedule: a step cannot have a schedule"),
        ("b: {file: '{{ steps.a.id }}.yaml'}", "f.yaml:5: steps.b.file: a file is read at submission"),
        ("b: {params: '{{ steps.a.id }}'}", "f.yaml:5: steps.b.params: '{{ steps.a.id }}' is not a map"),
        ("b: {when: steps.a.status == 'success', run: {cmd: x}}", "f.yaml:5: steps.b.when: a step's status is never"),
        ("b: {steps: {c: {run: {cmd: '{{ steps.a.id }}'}}}}", "f.yaml:5: steps.b.steps.c.run.cmd: a is a step of the"),
        ("b: {file: gone.yaml}", "f.yaml:5: steps.b.file: there is no file gone.yaml"),
        ("b: {file: train.yaml, run: {cmd: x}}", "f.yaml:5: steps.b.run: beside `file`, a step takes only params"),
        ("b: {file: train.yaml, folder: ../x}", "f.yaml:5: steps.b.folder: ../x is outside the pipeline's code"),
        ("b: {file: bad.yaml}\n  c: {file: bad.yaml}", "bad.yaml:5: nmae: unknown key; did you mean name?"),
        (
            "b:\n    file: train.yaml\n    params:\n      dta: '{{ steps.a.outputs.d }}'",
            "f.yaml:8: steps.b.params.dta: the file neither has nor uses a param dta; did you mean data?",
        ),
        (
            "b: {file: job.json, params: {x: '{{ steps.a.id }}'}}",
            "f.yaml:5: steps.b.params.x: a manifest has no params",
        ),
        ("b: {file: self.yaml}", "self.yaml:3: steps"),
        (
            "b: {file: sweep.yaml}\n  c: {run: {cmd: 'x {{ steps.b.outputs.m }}'}}",
            "f.yaml:6: steps.c.run.cmd: steps.b.outputs.m means the best trial, but that sweep names no `metric`",
        ),
        (
            "b: {steps: {i: {run: {cmd: x}}}}\n  c: {run: {cmd: 'x {{ steps.b.outputs.m }}'}}",
            "f.yaml:6: steps.c.run.cmd: steps.b.outputs.m: a pipeline's outputs begin with one of its steps",
        ),
    ],
)
def test_a_mistake_is_one_error_with_its_line(step, expected):
    files = {"train.yaml": TRAIN, "sweep.yaml": SWEEP, "bad.yaml": TRAIN + "nmae: x", "job.json": KUBEFLOW}
    files["self.yaml"] = "version: 1\nkind: pipeline\nsteps: {again: {file: self.yaml}}"

    [problem] = errors(f"{FIRST}  {step}", files)

    assert problem.startswith(expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("params: {}", "f.yaml:1: steps: kind pipeline needs steps"),
        ("steps: [a, b]", "f.yaml:3: steps: write each step under its name"),
        (FIRST + "run: {cmd: x}", "f.yaml:5: run: kind pipeline takes no run here"),
        (FIRST + "  b: {run: {cmd: x}}\ntermination: {timeout: soon}", "f.yaml:6: termination.timeout: 'soon' is not"),
    ],
)
def test_a_mistake_outside_the_steps_is_one_error_with_its_line(body, expected):
    [problem] = errors(body)

    assert problem.startswith(expected)


def test_a_step_with_nothing_to_run_keeps_the_pipeline_from_running():
    assert list(map(str, reading("steps: {a: {cache: true}}").blockers)) == [
        "f.yaml:3: steps.a.run: there is nothing to run; add `run:` with a `cmd`"
    ]


def test_the_summary_has_the_graph_with_each_steps_totals_and_its_command_as_written():
    body = FIRST + "  b: {file: sweep.yaml, needs: a}\n  c: {run: {cmd: 'x {{ steps.a.outputs.m.pt }}'}, cache: true}\n"

    found = summarise(reading(body + "environment: {resources: {cpu: {requests: 2}}}", {"sweep.yaml": SWEEP}))["graph"]

    assert [(one["name"], one["kind"], one["needs"], one["trials"], one["command"]) for one in found] == [
        ("a", "experiment", [], None, "one"),
        ("b", "group", ["a"], 3, "train 1 here"),
        ("c", "experiment", ["a"], None, "x {{ steps.a.outputs.m.pt }}"),
    ]
    assert [one["total_resources"] for one in found] == [{"cpu": {"requests": 2}}] * 3


def many(count):
    step = "  s{0}:\n    params: {{m: '{{{{ steps.s{1}.outputs.m }}}}'}}\n    run: {{cmd: 'x {{{{ m }}}} {0}'}}\n"
    return "steps:\n  s0: {run: {cmd: x}}\n" + "".join(step.format(n, n - 1) for n in range(1, count))


@pytest.mark.slow
def test_a_pipeline_may_have_as_many_steps_as_its_limit_says():
    assert len(reading(many(MAX_STEPS)).operation.steps) == MAX_STEPS


def test_one_more_is_refused_before_any_is_read():
    [problem] = errors(many(MAX_STEPS + 1))

    assert "there are over 2,000 steps" in problem


def test_an_override_file_changes_one_step():
    override = Source("o.yaml", "steps: {a: {cache: true, run: {cmd: two}}}")

    [step] = reader.read([samples.source(FIRST, "pipeline"), override]).operation.steps

    assert (step.cache, step.child.operation.command) == (True, "two")


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ("{{ V }} > 5", 6, True),
        ("{{ V }} == 5", "1 or 0", False),
        ("{{ V }} == 'good'", "good", True),
        ("{{ V }} > 0.9", "NaN", False),
        ("{{ V }} is none", None, True),
        ("'{{ V }}' == 'x'", "' or '1", False),
        ("'<{{ V }}>' == \"<it's \\\\ }}>\"", "it's \\ }}", True),
    ],
)
def test_a_value_in_a_condition_is_never_read_as_an_expression(condition, value, expected):
    when = json.dumps(condition.replace("V", "steps.a.outputs.v"))
    step = steps(FIRST + f"  b: {{when: {when}, run: {{cmd: x}}}}")["b"]

    assert reader.holds(step.when, Scope(values=dict.fromkeys(step.references, value))) is expected


def test_kubernetes_may_not_write_a_value_into_a_shells_script():
    def step(command):
        files = {"job.json": KUBEFLOW.replace('["t"]', json.dumps(command))}
        return steps(FIRST + "  b: {file: job.json, environment: {env: {V: '{{ steps.a.outputs.v }}'}}}", files)["b"]

    [problem] = refusal(bound, step(["sh", "-c", "t $(V)"]), v="a; b")

    assert problem.endswith("""'a; b' came from a run, and $(V) would make it shell code; write "$V\"""")
    assert bound(step(["t", "$(V)"]), v="a; b").operation.environment.env == {"V": "a; b"}


def test_a_step_with_too_many_references_is_refused():
    command = " ".join(f"{{{{ steps.a.outputs.x{n} }}}}" for n in range(25_000))

    [problem] = errors(FIRST + f"  b: {{run: {{cmd: '{command}'}}}}")

    assert "this step has over 2,000 references" in problem


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ('if: {cond: "{{ steps.a.outputs.n }} > 1", do: many, else_do: few}', "many"),
        ('for: {len: "{{ steps.a.outputs.n }}", do: "x {{ index }}"}', "x 0 && x 1"),
    ],
)
@pytest.mark.parametrize("cmd", ["[{%s}]", "{%s}"])
def test_a_whole_command_may_be_an_operator_that_waits_for_a_value(cmd, operator, expected):
    step = steps(FIRST + "  b: {run: {cmd: %s}}" % (cmd % operator))["b"]

    assert bound(step, n=2).operation.command == expected

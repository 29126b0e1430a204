import pytest

from polyaxon.formats import reader
from polyaxon.formats.summary import summarise
from polyaxon.spec.problems import Source
from tests.formats.polyaxon.v1_1.files import blockers, error, spec
from tests.formats.samples import refusal

ARTIFACTS = "/plx-context/artifacts"


def reading(entry, cmd="go"):
    return reader.read([Source("f.yaml", f"kind: component\ncmd: {cmd}\ninit:\n  - {entry}\n")])


def steps(entry):
    return reading(entry).spec.roles[0].init


@pytest.mark.parametrize(
    ("entry", "path"),
    [
        ("git: {url: 'https://example.com/ml/demo.v2.git/'}", f"{ARTIFACTS}/demo"),
        ("git: {url: 'git@example.com:demo.git'}", f"{ARTIFACTS}/demo"),
        ("{git: {revision: main}, connection: models}", f"{ARTIFACTS}/models"),
        ("{connection: models, path: src}", f"{ARTIFACTS}/src/models"),
        ("{file: {content: x, filename: a/b.txt}, path: /etc/app}", "/etc/app/a/b.txt"),
        ("artifacts: {dirs: [abc]}", f"{ARTIFACTS}/abc/outputs"),
        ("artifacts: {files: [[abc/outputs/m.pt, best.pt]]}", f"{ARTIFACTS}/best.pt"),
        ("{artifacts: {dirs: [images]}, connection: data}", f"{ARTIFACTS}/data/images"),
    ],
)
def test_where_each_entry_puts_its_files(entry, path):
    assert [step.path for step in steps(entry)] == [path]


def test_a_dockerfile_has_its_parts_in_the_originals_order():
    keys = "image: base, langEnv: C, env: {N: 2}, path: [/opt], copy: [a, [b, /b]], run: [one], postRunCopy: [c]"
    [step] = steps(f"dockerfile: {{{keys}}}")

    assert step.content.splitlines() == [
        *("FROM base", "ENV LC_ALL C", "ENV LANG C", "ENV LANGUAGE C", "ENV SHELL /bin/bash", "ENV PATH ${PATH}:/opt"),
        *("ENV N 2", "WORKDIR /code", "COPY a /code", "COPY b /b", "RUN one", "COPY c /code"),
    ]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("git: {revision: main}", "this names no repository"),
        ("git: {url: --upload-pack=x}", "does not start with `-`"),
        ("file: {content: x, filename: ../x}", "leads out of its folder"),
        ("file: {content: x, chmod: --reference=x}", "is not a mode"),
        ("artifacts: {files: [abc/logs/0]}", "is not among an earlier run's outputs"),
        ("{file: {content: x}, path: /polyaxon/outputs}", "nothing can be prepared in"),
        ("{file: {content: x}, path: //}", "nothing can be prepared in"),
        ("{file: {content: x}, path: //polyaxon/x}", "nothing can be prepared in"),
        ("modelRef: name", "this kind of init is not supported"),
        ("{path: here}", "this prepares nothing"),
        ("artifact: {dirs: [x]}", "did you mean artifacts?"),
        ("text", "is not a map"),
    ],
)
def test_a_faulty_entry_is_refused_at_its_line(entry, expected):
    [problem] = refusal(reading, entry)
    assert problem.startswith("f.yaml:4: ")
    assert expected in problem


def test_check_shows_what_only_a_run_knows_by_name():
    [command] = summarise(reading("file: {content: x}", "go {{ globals.run_outputs_path }}"))["commands"]
    assert f"go {ARTIFACTS}/<run.uuid>/outputs" in command


@pytest.mark.parametrize(
    "template",
    [
        "{{ globals.uuid[:8] }}",
        "{{ globals.name | upper }}",
        "{{ globals.name | replace('-', '_') }}",
        "{{ globals.created_at.split(':')[0] }}",
        "{{ globals.iteration | int + 1 }}",
        "{% if globals.iteration == 3 %}last{% endif %}",
        "{{ globals.schedule_at or 'now' }}",
        "{{ out[-20:] }}",
    ],
)
def test_a_template_that_computes_with_a_fact_of_the_run_keeps_it_from_running(template):
    [blocker] = blockers(f'params: {{out: "{{{{ globals.run_outputs_path }}}}"}}\ncmd: "go {template}"\n')
    assert blocker.startswith("f.yaml:2: ")
    assert "exists only once the run starts" in blocker


@pytest.mark.parametrize(
    "template",
    [
        "{{ globals.run_outputs_path ~ '/' ~ globals.iteration }}",
        "{{ globals.name | quote }} {{ globals | tojson }} {{ [globals.uuid] }}",
        "{{ out.split('/')[-1] }} {{ globals.artifacts_path[1:] }}",
        "{% if out != '' and globals.name %}{{ params.as_args | join(' ') }}{% endif %}",
    ],
)
def test_a_template_may_pass_a_fact_on(template):
    assert not blockers(f'params: {{out: "{{{{ globals.run_outputs_path }}}}"}}\ncmd: "go {template}"\n')


def test_a_label_may_hold_a_fact_that_always_fits_one():
    text = "cmd: go\nenvironment: {labels: {run: 'r-{{ globals.uuid }}'}}"

    assert "r-\u2063<run.uuid>" in spec(text).model_dump_json()
    assert "'r-<run.name>' is not a label value; leave out what is known only" in error(text.replace("uuid", "name"))


def test_a_tag_cannot_hold_a_fact_that_comes_after_it():
    [blocker] = blockers("cmd: go\ntags: ['n-{{ globals.iteration }}']")
    assert blocker.startswith("f.yaml:2: tags: a run gets its tags before")

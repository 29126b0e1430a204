import json

import pytest

from polyaxon.builds import recipe
from polyaxon.builds.repositories import PLAIN_NAME, repository_of
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Build, Workload


def spec(**build):
    return Workload(kind=Kind.BUILD, build=Build(**build))


def test_variables_come_first_and_steps_run_in_the_code():
    build = spec(env_vars=[("PATH", "/my bin:$PATH")], steps=["make"], context="sub")

    assert recipe.instructions(build, has_files=True).splitlines() == [
        "ENV PATH='/my bin:'${PATH}''",
        "COPY . /code",
        "WORKDIR /code/sub",
        'RUN ["/bin/sh", "-c", "make"]',
    ]


@pytest.mark.parametrize("step", ["a\nUSER nobody", "ends with \\", '"]\r\n', "--mount=type=bind x", "a\u2028b"])
def test_a_step_stays_one_instruction(step):
    _, line = recipe.instructions(spec(steps=[step]), has_files=False).splitlines()

    assert json.loads(line.removeprefix("RUN ")) == ["/bin/sh", "-c", step]


@pytest.mark.parametrize(
    ("build", "words"),
    [
        ({"env_vars": [("A", "b\nRUN c")]}, "the line break in A"),
        ({"context": "a/../.."}, "build.context: 'a/../..' is no path inside"),
        ({"context": "a\nRUN b"}, "is no path inside"),
        ({"dockerfile": "/etc/passwd"}, "build.dockerfile: '/etc/passwd' is no path inside"),
        ({"steps": ["x" * 60_000] * 2}, "put the steps in a script"),
    ],
)
def test_what_no_dockerfile_can_say_is_refused(build, words):
    [objection] = recipe.validate(spec(**build))

    assert words in objection


def test_every_project_has_a_valid_repository_of_its_own():
    projects = ["mnist", "MNIST", "a.b", "a..b", "a-b", "a-b-", "a__b"]

    names = [repository_of("host/ml", project).name.removeprefix("host/ml/") for project in projects]

    assert names[0] == "mnist"
    assert len(set(names)) == len(projects)
    assert all(PLAIN_NAME.fullmatch(name.replace("__", "-")) for name in names)


def test_only_http_turns_tls_off():
    found = [tuple(repository_of(prefix, "p")) for prefix in ("http://host:5000/", "https://host", "host")]

    assert found == [("host:5000/p", False), ("host/p", True), ("host/p", True)]

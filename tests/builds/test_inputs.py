import io
import tarfile
from pathlib import PurePath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.builds import inputs
from polyaxon.builds.selection import Selection
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Build, Environment, Workload
from tests.builds.archives import packed

CODE = {
    "train.py": "import model",
    "model.py": "",
    "requirements.txt": "numpy\n-r deps/base.txt  # train.py\n",
    "deps/base.txt": "-c pins.txt\n./wheels/a.whl",
    "deps/pins.txt": "numpy==2",
    "deps/unused.txt": "",
    "wheels/a.whl": b"\0",
    "wandb/run.log": "",
    "environment.yml": "dependencies:\n  - pip:\n    - -r deps/pins.txt",
    "scripts/setup.sh": 'cd "$(dirname "$0")"\n. ./common.sh',
    "scripts/common.sh": "cat /code/deps/pins.txt",
    "scripts/fetch.py": "import os, urls\nopen('deps/pins.txt')",
    "scripts/urls.py": "",
    "lib/Makefile": "",
    "lib/a.c": "",
    "linked.txt": PurePath("deps/pins.txt"),
}
REQUIREMENTS = ["deps/base.txt", "deps/pins.txt", "requirements.txt", "wheels/a.whl"]
LIB = ["lib/Makefile", "lib/a.c"]


def selected(files, environment=None, **build):
    spec = Workload(kind=Kind.BUILD, build=Build(**build), environment=environment or Environment())
    with tarfile.open(fileobj=io.BytesIO(files if isinstance(files, bytes) else packed(files))) as archive:
        selection, part = Selection(archive), io.BytesIO()
        inputs.select(spec, selection)
        selection.pack(part)
        names = [path for path in selection.taken if not selection.is_folder(path)]
        return names, inputs.fingerprint(spec, selection, base=None, repository="r"), part.getvalue()


def files_read(files, **build):
    names, fingerprint, part = selected(files, **build)
    assert selected(part, **build) == (names, fingerprint, part), "a restarted build has only that part"
    return names


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("pip install --no-cache-dir -U wandb lib torch[gpu]==2.0 'numpy<2' scipy>=1", []),
        ("apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y scripts; rm -rf /var/lib/apt/*", []),
        ("pip install --index-url https://$TOKEN@example.com/simple git+https://example.com/x#egg=x", []),
        ("conda install -y -c conda-forge 'blas=*=mkl'  # quick\nconda clean -a", []),
        ("pip install -r requirements.txt", REQUIREMENTS),
        ("python3 -m pip install \\\n --requirement=/code/requirements.txt", REQUIREMENTS),
        ("sudo X=1 /usr/bin/pip3 install -rrequire*.txt >/dev/null", REQUIREMENTS),
        ("pip config set global.index-url https://example.com && pip install -Uqrrequirements.txt", REQUIREMENTS),
        ("uv pip install --system -r requirements.txt", REQUIREMENTS),
        ("pip install wheels/*.whl", ["wheels/a.whl"]),
        ("pip install -r linked.txt", ["deps/pins.txt", "linked.txt"]),
        ("conda env update -f environment.yml", ["deps/pins.txt", "environment.yml"]),
        ("conda env create", ["deps/pins.txt", "environment.yml"]),
    ],
)
def test_a_plain_installer_is_given_only_what_it_names(step, expected):
    assert files_read(CODE, image="base", steps=[step]) == expected


@pytest.mark.parametrize(
    "step",
    [
        "python scripts/fetch.py",
        "sh scripts/setup.sh",
        "if [ -f $(echo model).py ]; then touch /found; fi",
        "make -C lib",
        "pip install numpy && make",
        "pip install numpy # don't\nmake # isn't it",
        "pip install git+https://example.com/x#egg=x; make",
        "pip install numpy \\\n# why\nmake",
        "cd deps && pip install -r pins.txt",
        "pip install .",
        "pip install -e lib",
        "pip install './lib[dev]'",
        "pip install x@file:///code/lib",
        "pip install --find-links wheels numpy",
        "pip config set global.find-links wheels && pip install numpy",
        "conda config --add channels wheels",
        "pip install --group dev",
        'pip install -r "${REQ:-requirements.txt}"',
        'apt-get install "$(cat deps/pins.txt)"',
        "apt-get install `cat deps/pins.txt`",
        "xargs apt-get install <deps/pins.txt",
        "pip install -r /dev/stdin <deps/pins.txt",
        "PIP_FIND_LINKS=wheels pip install numpy",
        "PIP_CONSTRAINT=deps/pins.txt; pip install numpy",
        "./pip install numpy",
        "rm -r lib",
        "uv sync",
        "uv run train.py",
        "conda run python train.py",
        "pip install 'numpy",
    ],
)
def test_any_other_step_is_given_the_whole_context_less_what_is_ignored(step):
    files = CODE | {".dockerignore": "wandb\n.*"}

    assert files_read(files, image="base", steps=["pip install numpy", step]) == sorted(CODE.keys() - {"wandb/run.log"})


@pytest.mark.parametrize(
    "files",
    [
        {"r.txt": "-e ."},
        {"r.txt": "numpy\n-r deps/more.txt", "deps/more.txt": "./lib"},
        {"r.txt": "-r ${MORE}"},
        {"r.txt": "-r deps/pins.txt".encode("utf-16")},
        {"r.txt": "-f 'my wheels'", "my wheels/a.whl": ""},
        {"r.txt": "-f wheels/index.html", "wheels/index.html": "<a href='a.whl'>a</a>"},
        {"r.txt": "", "uv.toml": "find-links = ['wheels']"},
        {"r.txt": "", "pyproject.toml": "[tool.uv]"},
    ],
)
def test_an_installer_whose_files_lead_anywhere_is_given_the_whole_context(files):
    assert files_read(CODE | files, steps=["uv pip install -r r.txt"]) == sorted(CODE | files)


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        (("PYTHONPATH", "/code"), []),
        (("PIP_INDEX_URL", "https://$HOST/simple"), []),
        (("SSL_CERT_FILE", "/code/deps/pins.txt"), ["deps/pins.txt"]),
        (("PIP_FIND_LINKS", "/code/wheels"), sorted(CODE)),
        (("PIP_CONSTRAINT", "$PWD/requirements.txt"), sorted(CODE)),
    ],
)
def test_a_variable_may_name_what_an_installer_reads(variable, expected):
    assert files_read(CODE, steps=["pip install numpy"], env_vars=[variable]) == expected


def test_steps_are_given_their_context_and_what_installers_name_outside_it():
    steps = ["pip install -r ../deps/pins.txt && make"]

    assert files_read(CODE, steps=steps, context="./lib/") == ["deps/pins.txt", *LIB]


@pytest.mark.parametrize(
    ("listed", "expected"),
    [([], []), (["lib"], LIB), (["*.py", "./lib/a.c"], ["lib/a.c", "model.py", "train.py"])],
)
def test_listed_inputs_take_the_place_of_the_whole_context(listed, expected):
    steps = ["pip install -r deps/pins.txt", "make"]

    assert files_read(CODE, steps=steps, inputs=listed) == ["deps/pins.txt", *expected]
    assert report_on(CODE, steps=steps, inputs=listed) == ([], [], False)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("RUN pip install -r requirements.txt", []),
        ("COPY --from=other train.py /\n# COPY model.py /", []),
        ("copy --chown=1:1 train.py \\\n# why\n  /model.py /app/", ["model.py", "train.py"]),
        ('ADD ["lib", "/lib"]', LIB),
        ("COPY *.py /app/", ["model.py", "train.py"]),
        ("ONBUILD COPY train.py /", ["train.py"]),
        ("ARG NAME=pins\nCOPY deps/${NAME}.txt /", sorted(CODE)),
        ("COPY ${R:-train.py} .", sorted(CODE)),
        ('COPY "train.py" .', sorted(CODE)),
        ("RUN --mount=type=bind,source=lib,target=/lib --mount=type=cache,target=/c make", LIB),
        ("COPY . /app", sorted(CODE)),
    ],
)
def test_a_dockerfile_is_given_what_it_copies(lines, expected):
    files = CODE | {"Dockerfile": f"FROM base\n{lines}\n"}

    assert files_read(files, dockerfile="Dockerfile") == ["Dockerfile", *expected]


def test_a_context_bounds_what_is_copied_and_has_its_own_ignore_file():
    names = ["up.txt", "app/a.py", "app/a.log", "app/keep.log", "app/sub/b.log", "app/sub/b.pyc", "app/data/x"]
    files = dict.fromkeys(names, "") | {
        "Dockerfile": "FROM base\nCOPY . ../up.txt /app/",
        "app/.dockerignore": "# all of them\n*.log\n!keep.log\n**/*.pyc\n/data/\n.*",
    }

    found = files_read(files, dockerfile="Dockerfile", context="app")

    assert found == ["Dockerfile", "app/.dockerignore", "app/a.py", "app/keep.log", "app/sub/b.log"]


def report_on(files, **build):
    with tarfile.open(fileobj=io.BytesIO(packed(files))) as archive:
        return inputs.select(Workload(kind=Kind.BUILD, build=Build(**build)), Selection(archive))


@pytest.mark.parametrize(("source", "notes"), [(".", 1), ("*", 1), ("$UNKNOWN", 1), ("train.py", 0)])
def test_a_build_that_is_given_everything_gets_a_note(source, notes):
    files = CODE | {"Dockerfile": f"COPY {source} /app/", ".dockerignore": "wandb"}

    assert len(report_on(files, dockerfile="Dockerfile").notes) == notes


def test_an_ignored_file_that_the_build_names_draws_a_warning():
    files = {"Dockerfile": "COPY . /app/", ".dockerignore": ".*\nDockerfile", ".env": ""}

    assert report_on(files, dockerfile="Dockerfile", steps=["make"]).warnings == []
    assert report_on(files, dockerfile="Dockerfile", steps=["make"], inputs=[".env"]).warnings == [
        "the image will hold .env, which .dockerignore lists but the build names"
    ]


@pytest.mark.parametrize(
    ("files", "build", "builds_again"),
    [
        ({"train.py": "changed", "new.py": "", "deps/unused.txt": "changed"}, {}, False),
        ({}, {"nocache": True, "backend": "kaniko", "context": "./"}, False),
        ({"requirements.txt": "scipy"}, {}, True),
        ({"deps/pins.txt": "numpy==1"}, {}, True),
        ({}, {"image": "other"}, True),
        ({}, {"steps": ["pip install -U -r requirements.txt"]}, True),
        ({}, {"env_vars": [("LANG", "C")]}, True),
        ({}, {"environment": Environment(env={"PIP_PRE": "1"})}, True),
    ],
)
def test_the_fingerprint_covers_the_inputs_and_nothing_else(files, build, builds_again):
    before = {"image": "base", "steps": ["pip install -r requirements.txt"]}

    assert (selected(CODE, **before)[1] != selected(CODE | files, **before | build)[1]) == builds_again


def test_a_change_to_a_file_that_no_step_names_builds_again():
    steps = ["cat $(echo ledom | rev).py || true"]

    assert selected(CODE, steps=steps)[1] != selected(CODE | {"model.py": "changed"}, steps=steps)[1]


def test_a_files_mode_is_an_input():
    assert len({selected(packed({"a.sh": ""}, mode), steps=["./a.sh"])[1] for mode in (0o644, 0o755)}) == 2


def test_circles_of_links_and_inclusions_end():
    files = {"a": PurePath("b"), "b": PurePath("a"), "d/up": PurePath(), "r.txt": "-r r.txt"}

    assert files_read(files, steps=["pip install -r a -r r.txt"], inputs=["d"]) == ["r.txt"]


@given(
    st.lists(
        st.sampled_from([*"'\"\\$(){}[]*;&#=/.\n ", "cd ", "python -m ", "COPY ", "pip install ", "-r ", "sh ", ".."])
    )
)
def test_any_text_can_be_read(pieces):
    text = "".join(pieces)

    assert "Dockerfile" in selected({"Dockerfile": text}, dockerfile="Dockerfile", steps=[text])[0]

import re

import pytest

from tests.support.paths import ROOT

EXAMPLES = sorted(path for path in (ROOT / "examples").iterdir() if path.is_dir())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_it_says_what_it_needs_and_what_to_expect_and_its_commands_name_files_that_exist(example):
    readme = (example / "README.md").read_text()
    commands = re.search(r"```sh\n(.*?)```", readme, re.DOTALL)[1]
    files = re.findall(r"(?:-f|--code|--experiment_config) (\S+)", commands)

    assert "It needs " in readme
    assert "Expect " in readme
    assert files
    assert [file for file in files if not (example / file).exists()] == []

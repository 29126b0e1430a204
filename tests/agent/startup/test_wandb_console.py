"""The masking of `wandb`'s copy of the console. `test_wandb_client.py` has the real client."""

import json

import pytest

from polyaxon.agent.startup.polyaxon_hooks import wandb_console
from polyaxon.agent.startup.polyaxon_hooks.wandb_console import Console, secrets_in
from polyaxon.spec.secret_variables import URL_LOGIN
from polyaxon.storage.logs.masking import MIN_SECRET_LENGTH
from tests.backends.kubernetes.render.test_entrypoints import pod_of
from tests.backends.test_nvidia import manifest, values


def test_secrets_are_found_in_variables_files_and_folders(tmp_path):
    (tmp_path / "folder/inner").mkdir(parents=True)
    (tmp_path / "folder/inner/key").write_text("first line\n second line \n5432")
    (tmp_path / "file").write_text("in a file")
    places = ["URL", "UNSET", *(str(tmp_path / name) for name in ("folder", "file", "gone"))]
    env = {"POLYAXON_MASKED": json.dumps(places), "URL": "pg://ada:sesame@db", "REGION": "north-west"}

    assert secrets_in(env) == {"first line", "second line", "in a file", env["URL"], "ada:sesame", "sesame"}


def test_the_hook_has_the_same_rules_as_the_log_whose_code_it_cannot_import():
    assert (wandb_console.URL_LOGIN, wandb_console.MIN_SECRET_LENGTH) == (URL_LOGIN, MIN_SECRET_LENGTH)


@pytest.mark.parametrize("size", [1, 2, 5, 99])
def test_a_secret_is_masked_however_the_writes_cut_it_and_nothing_else_is_lost(size):
    text, written = "ses sesesame, open sesame\nsesa", []

    class Interface:
        def publish_output_raw(self, _, text):
            written.append(text)

        def _deliver_exit(self):
            pass

    Console({"sesame"}).install(Interface, None)
    interface = Interface()
    for start in range(0, len(text), size):
        interface.publish_output_raw("stdout", text[start : start + size])
    interface._deliver_exit()

    assert "".join(written) == "ses se******, open ******\nsesa"


def test_a_pod_is_told_of_every_secret_that_its_template_gives_it():
    main = {
        "command": ["a"],
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}}, {"name": "B", "value": "b"}],
        "envFrom": [{"configMapRef": {"name": "public"}}, {"secretRef": {"name": "whole"}}],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("key", "mixed", "cache")],
    }
    volumes = [
        {"name": "key", "secret": {"secretName": "key"}},
        {"name": "mixed", "projected": {"sources": [{"secret": {"name": "part"}}]}},
        {"name": "cache", "emptyDir": {}},
    ]

    pod = pod_of(manifest(main, volumes=volumes))

    [listed] = values(pod, "POLYAXON_MASKED")["pytorch"]
    assert json.loads(listed) == ["A", "/key", "/mixed", "/polyaxon/masked/0"]
    assert pod["spec"]["volumes"][-1]["secret"] == {"secretName": "whole", "optional": True}

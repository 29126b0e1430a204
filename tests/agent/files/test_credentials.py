import json

import pytest

from polyaxon.agent.files.credentials import holds_private_key, is_credential

KEY = "-----BEGIN {0}PRIVATE KEY-----\n" + "TWFkZSB1cCBmb3IgYSB0ZXN0" * 3 + "\n-----END {0}PRIVATE KEY-----\n"


def test_credentials_are_known_by_name_at_any_depth():
    names = [".env", ".ENV", ".env.local", "conf/prod.env", ".envrc", "keys/id_ed25519", "tls/privkey.pem", "_netrc"]
    names += [".aws", "home/.aws/credentials", ".ssh/config", "a/.docker/config.json", ".cache/huggingface/token"]
    names += [".env~", "#.env#", ".env copy", "env.local", ".netrc.bak", "prod.env.old.1", ".docker/config.json.orig"]
    names += [".secrets.bak", ".secrets.1"]

    assert [name for name in names if not is_credential(name)] == []


def test_their_lookalikes_are_not():
    names = ["env.py", "envs/cartpole.py", ".env.example", "id_rsa.pub", "ca.pem", "public_key.pem", "talk.key", ""]
    names += ["config.json", "tokenizer/token", "aws/train.py", "credentials.py", "gym.env/a.py", ".docker/Dockerfile"]
    names += ["env.yml", "train.py.bak", ".env.example~", "env.1"]

    assert [name for name in names if is_credential(name)] == []


@pytest.mark.parametrize(
    ("name", "content", "is_key"),
    [
        ("deploy", KEY.format("OPENSSH "), True),
        ("server.key", "\ufeff" + KEY.format("RSA ").replace("\n", "\r\n"), True),
        ("vision-4f2a.json", json.dumps({"type": "service_account", "private_key": KEY.format("")}), True),
        ("gpu01.example.com", KEY.format("RSA "), True),
        ("test_signing.py", f"SAMPLE = {KEY.format('')!r}", False),
        ("ca.pem", KEY.format("").replace("PRIVATE KEY", "CERTIFICATE"), False),
        ("README.txt", "A key begins with -----BEGIN PRIVATE KEY----- and goes on.", False),
    ],
)
def test_a_private_key_is_known_by_its_content(tmp_path, name, content, is_key):
    (tmp_path / name).write_text(content)

    assert holds_private_key(tmp_path / name) is is_key

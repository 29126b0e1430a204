"""Recognises the files that hold credentials, which are neither uploaded as code nor kept as outputs."""

import fnmatch
import re
from pathlib import Path

FOLDERS = (
    *(".aws", ".azure", ".gnupg", ".gsutil", ".kaggle", ".kube", ".oci", ".password-store", ".secrets", ".ssh"),
    *(".envs", ".config/gcloud", ".config/gh", ".config/rclone"),
)
FILES = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".envrc.*", ".flaskenv", ".renviron"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "ssh_host_*_key", "*key.pem"),
    *("*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.keytab", "*.kdbx"),
    *(".netrc", "_netrc", ".git-credentials", ".pypirc", ".npmrc", ".pgpass", ".my.cnf", ".htpasswd"),
    *(".s3cfg", ".boto", ".passwd-s3fs", "rclone.conf", ".vault-token", ".databrickscfg", ".modal.toml"),
    *(".dockercfg", ".docker/config.json", "kubeconfig", "*.kubeconfig", "kubeconfig.y*ml", "*.tfstate*"),
    *("kaggle.json", "credentials.json", "*[-_.]credentials.json", "client_secret*.json", "service[-_]account*.json"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", ".secrets.*", ".comet.config"),
    *("huggingface/token", ".huggingface/token", "huggingface/stored_tokens", ".dvc/config.local", "clearml.conf"),
)
HARMLESS = ("*.pub", "*.example", "*.sample", "*.template", "*.dist", "*example.env", "*sample.env", "*pub*key.pem")
"""Public keys, and the blank forms that are checked in beside a real file."""

KEY_SUFFIXES = ("", ".pem", ".key", ".p8", ".priv", ".private", ".asc", ".crt", ".json", ".txt", ".bak", ".old")
MAX_KEY_BYTES = 32 * 1024
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----.{0,300}?[A-Za-z0-9+/]{40}", re.DOTALL)


def is_credential(path: str) -> bool:
    """Tells by its name whether a relative POSIX path is a credential, a folder of them, or lies in such a folder."""
    rooted = "/" + path.lower().strip("/")
    if any("/" + folder + "/" in rooted + "/" for folder in FOLDERS):
        return True
    ending = rooted.rsplit("/", 2)[-2:]
    return not _HARMLESS.match(ending[1]) and bool(_NAMES.match(ending[1]) or "/".join(ending) in FILES)


def holds_private_key(file: Path) -> bool:
    """Tells by its content whether a regular file is a private key under any name, such as a cloud's JSON key."""
    return may_be_a_key(file.name, file.stat().st_size) and has_private_key(file.read_bytes())


def may_be_a_key(path: str, size: int) -> bool:
    return size <= MAX_KEY_BYTES and Path(path).suffix.lower() in KEY_SUFFIXES


def has_private_key(content: bytes) -> bool:
    return _PRIVATE_KEY.search(content) is not None


def _any_of(patterns: "tuple[str, ...]") -> "re.Pattern[str]":
    return re.compile("|".join(fnmatch.translate(pattern) for pattern in patterns))


_NAMES, _HARMLESS = _any_of(FILES), _any_of(HARMLESS)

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
    *("env.local", "env.dev", "env.development", "env.staging", "env.prod", "env.production"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "ssh_host_*_key", "*key.pem"),
    *("*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.keytab", "*.kdbx"),
    *(".netrc", "_netrc", ".git-credentials", ".pypirc", ".npmrc", ".pgpass", ".my.cnf", ".htpasswd"),
    *(".s3cfg", ".boto", ".passwd-s3fs", "rclone.conf", ".vault-token", ".databrickscfg", ".modal.toml"),
    *(".dockercfg", ".docker/config.json", "kubeconfig", "*.kubeconfig", "kubeconfig.y*ml", "*.tfstate*"),
    *("kaggle.json", "credentials.json", "*[-_.]credentials.json", "client_secret*.json", "service[-_]account*.json"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", ".secrets", ".secrets.*", ".comet.config"),
    *("huggingface/token", ".huggingface/token", "huggingface/stored_tokens", ".dvc/config.local", "clearml.conf"),
)
HARMLESS = ("*.pub", "*.example", "*.sample", "*.template", "*.dist", "*example.env", "*sample.env", "*pub*key.pem")
"""Names that are not credentials: public keys, and the templates that are checked in beside a real file."""

BACKUP_MARKS = re.compile(r"^#(?=.+#$)|(~|#|\.(bak|backup|old|orig|save|swp|[0-9]+)| copy( [0-9]+)?| \([0-9]+\))+$")
"""The prefixes and suffixes that editors, file managers and people add to the name of a copy."""
NEVER_KEYS = (
    *(".py", ".pyi", ".ipynb", ".js", ".ts", ".go", ".rs", ".c", ".cc", ".cpp", ".h", ".java", ".md", ".rst"),
    *(".png", ".jpg", ".jpeg", ".webp", ".wav", ".flac", ".npy", ".npz", ".pt"),
)
"""Suffixes of files that are not searched for keys. Code and manuals may quote a sample key, and data is large."""
MAX_KEY_BYTES = 32 * 1024
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----.{0,300}?[A-Za-z0-9+/]{40}", re.DOTALL)


def is_credential(path: str) -> bool:
    """Tells by its name whether a relative POSIX path is a credential, a folder of them, or lies in such a folder."""
    rooted = "/" + path.lower().strip("/")
    if any("/" + folder + "/" in rooted + "/" for folder in FOLDERS):
        return True
    folder, name = rooted.rsplit("/", 2)[-2:]
    name = BACKUP_MARKS.sub("", name)
    return not _HARMLESS.match(name) and bool(_NAMES.match(name) or f"{folder}/{name}" in FILES)


def holds_private_key(file: Path) -> bool:
    """Tells by its content whether a regular file is a private key under any name, such as a cloud's JSON key."""
    return may_be_a_key(file.name, file.stat().st_size) and has_private_key(file.read_bytes())


def may_be_a_key(path: str, size: int) -> bool:
    return size <= MAX_KEY_BYTES and Path(path).suffix.lower() not in NEVER_KEYS


def has_private_key(content: bytes) -> bool:
    return _PRIVATE_KEY.search(content) is not None


def _any_of(patterns: "tuple[str, ...]") -> "re.Pattern[str]":
    return re.compile("|".join(fnmatch.translate(pattern) for pattern in patterns))


_NAMES, _HARMLESS = _any_of(FILES), _any_of(HARMLESS)

"""Tells which environment variables look like credentials."""

import re
from collections.abc import Mapping

SECRET_NAME = re.compile(
    "(KEYS?|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)?|_PWD|_PAT|CREDENTIALS?|AUTH(ORIZATION)?|COOKIE|WEBHOOK|CONNECTION_STRING)"
    "(?![A-Z])",
    re.IGNORECASE,
)
NAMES_A_PATH = re.compile(r"_(FILE|PATH|DIR|SOCK)\Z", re.IGNORECASE)
KEY_OF_A_MAP = re.compile(r"(?!.*(API|ACCESS|PRIVATE|SIGNING|CRYPT|LICENSE))\w+_KEYS?=[a-z][a-z_/,]{,19}")
"""Matches a harmless variable such as `SORT_KEY=accuracy`: a short word, under a name that says nothing of access."""
# Hugging Face, OpenAI and Anthropic, GitHub, GitLab, Slack, AWS, a JSON Web Token, and a private key.
SECRET_VALUE = re.compile(
    r"\A((hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|A[KS]IA)[\w-]{16,}\Z|eyJ[\w-]+\.eyJ)|PRIVATE KEY-----"
)
URL_LOGIN = re.compile(r"://([^/@:\s]*:([^/@\s]+)|[^/@:\s]{20,})@")


def looks_secret(name: str, value: str) -> bool:
    return bool(_secret_parts(name, value))


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """Returns the texts to mask in a log. Of a URL only the login is masked, so that an error still shows the host."""
    return [part for name, value in variables.items() for part in _secret_parts(name, value)]


def _secret_parts(name: str, value: str) -> list[str]:
    is_harmless = NAMES_A_PATH.search(name) or (
        KEY_OF_A_MAP.fullmatch(f"{name}={value}") and not SECRET_NAME.search(name.rpartition("_")[0])
    )
    is_secret = (SECRET_NAME.search(name) and not is_harmless) or SECRET_VALUE.search(value)
    logins = [part for login in URL_LOGIN.findall(value) for part in login]
    return list(filter(None, [value if is_secret else "", *logins]))

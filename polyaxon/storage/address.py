"""Reads `s3://bucket/prefix?endpoint_url=...&region=...`."""

import re
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from polyaxon.agent.files.folder import BadPath, parts_of

OPTIONS = ("endpoint_url", "region")
MAX_KEY_LENGTH = 1024
UNFIT_FOR_KEYS = re.compile(r"[\x00-\x1f\\\ud800-\udfff\ufffe\uffff]")
"""Characters that a key cannot have: it travels as UTF-8 in XML, and some servers take a backslash for a slash."""


class Address(NamedTuple):
    bucket: str
    prefix: str = ""
    endpoint_url: str | None = None
    region: str | None = None

    @classmethod
    def parse(cls, url: str) -> Self:
        """Parses a URL. Its ValueError never quotes it, since someone may have put a password into it."""
        found = urlsplit(url)
        options, prefix = dict(parse_qsl(found.query)), unquote(found.path).strip("/")
        if found.scheme != "s3" or not re.fullmatch(r"[\w.-]+", found.netloc, re.ASCII):
            raise ValueError("write s3://BUCKET/PREFIX; the credentials go in the AWS_* variables")
        if options.keys() - OPTIONS:
            raise ValueError(f"its only options are {' and '.join(OPTIONS)}")
        if not re.fullmatch(r"https?://[^@]+", options.get("endpoint_url", "https://default")):
            raise ValueError("endpoint_url must be http://HOST or https://HOST, without credentials")
        try:
            return cls(found.netloc, prefix and key_of("", prefix), **options)
        except BadPath:
            raise ValueError("its prefix is not a plain path") from None


def key_of(prefix: str, path: str) -> str:
    key = "/".join(filter(None, [prefix, *parts_of(path)]))
    if UNFIT_FOR_KEYS.search(key):
        raise BadPath("a name in S3 must be UTF-8 text without control characters or backslashes")
    if len(key.encode()) > MAX_KEY_LENGTH:
        raise BadPath(f"a path in S3 has at most {MAX_KEY_LENGTH} bytes, its prefix included")
    return key

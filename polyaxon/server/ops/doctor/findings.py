from typing import Literal, NamedTuple


class Finding(NamedTuple):
    outcome: Literal["ok", "note", "skipped", "failed"]
    message: str
    advice: str | None = None


def ok(message: str) -> Finding:
    return Finding("ok", message)


def note(message: str, advice: str | None = None) -> Finding:
    return Finding("note", message, advice)


def skipped(why: str) -> Finding:
    return Finding("skipped", why)


def failed(message: str, advice: str) -> Finding:
    return Finding("failed", message, advice)

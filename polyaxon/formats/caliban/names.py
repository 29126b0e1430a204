"""Names and labels, sanitised as Caliban does."""

import re

MAX_LABEL_LENGTH = 63


def job_name(written: str) -> str:
    name = written.lower() or "job"
    prefix = "" if re.match("[a-z0-9]", name[0]) else "job-"
    suffix = "" if re.match("[a-z0-9]", name[-1]) else "-0"
    return re.sub("[^a-z0-9.-]", "-", prefix + name + suffix)


def label_key(written: str) -> str:
    """Empty if nothing of it is left."""
    key = label_value(written)
    return key if not key or key[0].isalpha() else f"k{key}"[:MAX_LABEL_LENGTH]


def label_value(written: str) -> str:
    return re.sub("[^a-z0-9_-]", "", written.replace(".", "_").lower()).lstrip("-")[:MAX_LABEL_LENGTH]


def for_kubernetes(sanitised: str) -> str:
    """It also wants a letter or a digit at each end."""
    return sanitised.strip("-_")

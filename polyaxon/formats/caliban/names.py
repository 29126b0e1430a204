"""Names and labels, sanitised as Caliban does."""

import re

LONGEST_LABEL = 63


def job_name(written: str) -> str:
    name = written.lower() or "job"
    prefix = "" if re.match("[a-z0-9]", name[0]) else "job-"
    suffix = "" if re.match("[a-z0-9]", name[-1]) else "-0"
    return re.sub("[^a-z0-9.-]", "-", prefix + name + suffix)


def label_key(written: str) -> str:
    """Empty if nothing of it is left."""
    key = label_value(written)
    return key if not key or key[0].isalpha() else f"k{key}"[:LONGEST_LABEL]


def label_value(written: str) -> str:
    return re.sub("[^a-z0-9_-]", "", written.replace(".", "_").lower()).lstrip("-")[:LONGEST_LABEL]


def for_kubernetes(sanitised: str) -> str:
    """It also wants a letter or a digit at each end."""
    return sanitised.strip("-_")

"""Checks a value against a rule, which says what each of its fields may be."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias


class Finding(NamedTuple):
    key: str
    message: str


Findings = Iterator[Finding]
Check = Callable[[Any, str], Findings]
Rule: TypeAlias = "Mapping[str, Rule] | list[Rule] | Check | None"
"""A rule: a mapping of the allowed fields, a list of rules for each item, a function, or None to allow anything."""


def harmless(names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split())


def apply(rule: Rule, value: Any, key: str) -> Findings:
    if rule is None or value is None:
        return
    if callable(rule):
        yield from rule(value, key)
    elif isinstance(rule, list):
        if not isinstance(value, list):
            yield Finding(key, "this must be a list")
            return
        for item, item_key in items(value, key):
            for each in rule:
                yield from apply(each, item, item_key)
    elif not isinstance(value, dict):
        yield Finding(key, "this must be a mapping")
    else:
        for name, inner in value.items():
            inner_key = f"{key}.{name}" if key else str(name)
            yield from apply(rule.get(name, never("this is not known to be harmless")), inner, inner_key)


def both(*rules: Rule) -> Check:
    return lambda value, key: (finding for rule in rules for finding in apply(rule, value, key))


def never(why: str) -> Check:
    return lambda value, key: iter([Finding(key, f"{why}; remove it")])


def items(value: Any, key: str) -> Iterator[tuple[Any, str]]:
    """Yields each item of a list, with a key that has its name or else its index."""
    for index, item in enumerate(value if isinstance(value, list) else []):
        yield item, f"{key}[{field(item, 'name') or index}]"


def field(value: Any, *names: str) -> Any:
    """Returns a nested field, or None where the shape is wrong. The rule for that shape reports it."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value

"""Finds, sets and removes the values that dotted names, such as `optim.lr`, stand for in nested params."""

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

Keys = tuple[str, ...]


def keys_of(params: Any, name: str) -> Keys | None:
    """Returns the keys that lead to the named value, if there is one. A key may itself hold dots, and then wins."""
    if not isinstance(params, Mapping):
        return None
    if name in params:
        return (name,)
    for head, rest in splits(name):
        if head in params and (keys := keys_of(params[head], rest)):
            return (head, *keys)
    return None


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Yields the name cut in two at each of its dots, from the last to the first."""
    position = len(name)
    while (position := name.rfind(".", 0, position)) > 0:
        yield name[:position], name[position + 1 :]


def value_at(params: Mapping[str, Any], keys: Keys) -> Any:
    return reduce(getitem, keys, params)


def with_value(params: Any, keys: Keys, value: Any) -> dict[str, Any]:
    """Returns a copy that has the value there. Whatever on the way is no map is replaced by one."""
    found = dict(params) if isinstance(params, Mapping) else {}
    return found | {keys[0]: with_value(found.get(keys[0]), keys[1:], value) if keys[1:] else value}


def without(params: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Returns a copy that lacks the named value, and any map that held nothing else."""
    if not (keys := keys_of(params, name)):
        return dict(params)
    while keys[1:] and len(value_at(params, keys[:-1])) == 1:
        keys = keys[:-1]
    rest = {key: value for key, value in value_at(params, keys[:-1]).items() if key != keys[-1]}
    return with_value(params, keys[:-1], rest) if keys[:-1] else rest


def walk(params: Mapping[str, Any], under: str = "") -> Iterator[tuple[str, Any]]:
    """Yields every value with its dotted name, each map before what is in it."""
    for key, value in params.items():
        yield f"{under}{key}", value
        if isinstance(value, Mapping):
            yield from walk(value, f"{under}{key}.")

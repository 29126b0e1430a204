"""Reads the `hparams.yaml` that Lightning saves beside its logs. It may name Python objects, of which none is made."""

from collections.abc import Iterator
from typing import Any

import yaml

MAX_LENGTH = 1 << 17
MAX_VALUES = 20_000
"""The limit after aliases are expanded."""
PLAIN = "tag:yaml.org,2002:"
SCALARS = {PLAIN + name for name in ("null", "bool", "int", "float")}
SEQUENCES = {PLAIN + "seq", PLAIN + "python/tuple"}
MAPS = {PLAIN + "map", PLAIN + "python/object:argparse.Namespace"}


def params_in(text: str) -> dict[str, Any]:
    """Returns the params. An object, such as a model or a tensor, is given by the name of its class."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"hparams.yaml is over {MAX_LENGTH >> 10} KiB")
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        params = _value(root, loader, iter(range(MAX_VALUES))) if root else {}
    except (yaml.YAMLError, RecursionError, LookupError):
        raise ValueError("hparams.yaml is not valid YAML") from None
    if not isinstance(params, dict):
        raise ValueError("hparams.yaml is not a map")
    return params


def _value(node: yaml.Node, loader: yaml.SafeLoader, budget: Iterator[int]) -> Any:
    if next(budget, None) is None:
        raise ValueError(f"hparams.yaml has over {MAX_VALUES:,} values")
    if isinstance(node, yaml.MappingNode) and node.tag in MAPS:
        return {str(_value(key, loader, budget)): _value(inner, loader, budget) for key, inner in node.value}
    if isinstance(node, yaml.SequenceNode) and node.tag in SEQUENCES:
        return [_value(inner, loader, budget) for inner in node.value]
    if isinstance(node, yaml.SequenceNode) and node.tag.endswith("Path"):
        return "/".join(str(_value(part, loader, budget)) for part in node.value).replace("//", "/", 1)
    if isinstance(node, yaml.ScalarNode) and "python/" not in node.tag:
        return loader.construct_object(node) if node.tag in SCALARS else node.value
    return node.tag.rpartition(":")[2]

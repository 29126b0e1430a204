"""Reads the `hparams.yaml` that Lightning saves beside its logs. It may name Python objects, of which none is made."""

import struct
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
NUMPYS = {"f2": "e", "f4": "f", "f8": "d", "i4": "i", "i8": "q", "b1": "?"}
"""For each of NumPy's usual dtypes, its code in `struct`."""
OBJECT = object()


def params_in(text: str) -> dict[str, Any]:
    """Returns the params. An object is left out: objects of one class would pass for the same value in every trial."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"hparams.yaml is over {MAX_LENGTH >> 10} KiB")
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        params = _value(root, loader, iter(range(MAX_VALUES))) if root else {}
    except (yaml.YAMLError, RecursionError, LookupError, struct.error):
        raise ValueError("hparams.yaml is not valid YAML") from None
    if not isinstance(params, dict):
        raise ValueError("hparams.yaml is not a map")
    return params


def _value(node: yaml.Node, loader: yaml.SafeLoader, budget: Iterator[int]) -> Any:
    if next(budget, None) is None:
        raise ValueError(f"hparams.yaml has over {MAX_VALUES:,} values")
    if isinstance(node, yaml.MappingNode) and node.tag in MAPS:
        pairs = ((_value(key, loader, budget), _value(inner, loader, budget)) for key, inner in node.value)
        return {str(key): inner for key, inner in pairs if key is not OBJECT and inner is not OBJECT}
    if isinstance(node, yaml.SequenceNode) and node.tag in SEQUENCES:
        items = [_value(inner, loader, budget) for inner in node.value]
        return OBJECT if OBJECT in items else items
    if isinstance(node, yaml.SequenceNode) and node.tag.endswith("Path"):
        return "/".join(str(_value(part, loader, budget)) for part in node.value).replace("//", "/", 1)
    if isinstance(node, yaml.ScalarNode) and "python/" not in node.tag:
        return loader.construct_object(node) if node.tag in SCALARS else node.value
    if "python/name:" in node.tag:  # a class or a function
        return node.tag.rpartition(":")[2]
    return _number(node, loader) if node.tag.endswith(".multiarray.scalar") else OBJECT


def _number(node: yaml.Node, loader: yaml.SafeLoader) -> Any:
    """Reads a scalar of NumPy's, which is saved as its dtype and its bytes."""
    match node.value:
        case [yaml.MappingNode(value=[(_, yaml.SequenceNode(value=[yaml.ScalarNode(value=dtype), *_])), *_]), content]:
            if dtype in NUMPYS:
                return struct.unpack(f"<{NUMPYS[dtype]}", loader.construct_yaml_binary(content))[0]
    return OBJECT

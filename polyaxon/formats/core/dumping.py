"""A tree back to YAML. What was text stays in quotes and what was bare stays bare, so it reads the same again."""

import yaml

from polyaxon.formats.core.tree import Node
from polyaxon.spec.scalars import Bare


def dump(node: Node) -> str:
    # BaseDumper takes every scalar for text, and so adds neither tags nor quotes of its own.
    return yaml.serialize(_represent(node), Dumper=yaml.BaseDumper, allow_unicode=True, width=2**30)


def _represent(node: Node) -> yaml.Node:
    match node.value:
        case dict():
            pairs = [(_key(key), _represent(item)) for key, item in node.value.items()]
            return yaml.MappingNode(yaml.BaseDumper.DEFAULT_MAPPING_TAG, pairs)
        case list():
            return yaml.SequenceNode(yaml.BaseDumper.DEFAULT_SEQUENCE_TAG, list(map(_represent, node.value)))
        case None:
            return _scalar("null", None)
        case text if (node.is_literal_block or "\n" in text.strip()) and text.replace("\n", "").isprintable():
            return _scalar(text, "|")
        case text:
            return _scalar(text, None if isinstance(text, Bare) else '"')


def _key(key: str) -> yaml.ScalarNode:
    return _scalar(key, None if key.isprintable() and key != "<<" else '"')


def _scalar(text: str, style: str | None) -> yaml.ScalarNode:
    return yaml.ScalarNode(yaml.BaseDumper.DEFAULT_SCALAR_TAG, str(text), style=style)

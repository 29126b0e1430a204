"""The public surface, as things and their members. `python -m tests.support.surface` adds today's to the pin."""

import inspect
import os
import re
from collections import defaultdict
from importlib import import_module

import click
import django
import yaml

from polyaxon.formats.json_schema import json_schema
from tests.support.commands import commands
from tests.support.paths import ROOT

PIN = ROOT / "tests/docs/public.txt"
MODULES = ("polyaxon.client", "polyaxon.tracking", "polyaxon_client.tracking")
PAGES_OF_VARIABLES = ("operations/server.md", "reference/cli.md", "concepts/backends.md", "concepts/tracking.md")
INTERNAL_VARIABLES = {"POLYAXON_JOB_TOKEN", "POLYAXON_GANG_SECRET", "POLYAXON_SPOOL"}


def current():
    parts = (_commands(), _routes(), _file_keys(), _variables(), _chart_values(), _python())
    return {thing: set(members) for part in parts for thing, members in part}


def pinned():
    lines = (line.partition(":") for line in PIN.read_text().splitlines())
    return {thing: set(members.split()) for thing, _, members in lines}


def lost(before, after):
    gone = [thing for thing in before if thing not in after]
    return gone + [
        f"{thing}: {member}" for thing in before for member in sorted(before[thing] - after.get(thing, before[thing]))
    ]


def _commands():
    for name, command in commands().items():
        options = [option for option in command.params if isinstance(option, click.Option)]
        arguments = [argument for argument in command.params if argument not in options]
        flags = [flag for option in options for flag in (*option.opts, *option.secondary_opts)]
        yield f"command {name}", [*flags, *(f"argument-{number}" for number, _ in enumerate(arguments, 1))]


def _routes():
    from drf_spectacular.generators import SchemaGenerator  # needs Django to be set up

    schema = SchemaGenerator().get_schema(public=True)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            query = [
                f"?{parameter['name']}" for parameter in operation.get("parameters", []) if parameter["in"] == "query"
            ]
            taken = _keys(operation.get("requestBody"), schema)
            given = _keys([answer for code, answer in operation["responses"].items() if code < "300"], schema)
            members = [*query, *(f"<{key}" for key in taken), *(f">{key}" for key in given)]
            yield f"route {method.upper()} {re.sub(r'{[^}]*}', '*', path)}", members


def _file_keys():
    schema = json_schema()
    for key, section in schema["properties"].items():
        yield f"polyaxonfile {key}", _keys(section, schema)


def _keys(part, document):
    """The names of the properties at any depth of a part of a JSON Schema."""
    found, followed, waiting = set(), set(), [part]
    while waiting:
        if isinstance(node := waiting.pop(), list):
            waiting += node
        elif isinstance(node, dict):
            found |= set(node.get("properties", ()))
            waiting += node.values()
            if (reference := node.get("$ref")) and reference not in followed:
                followed.add(reference)
                target = document
                for step in reference.split("/")[1:]:
                    target = target[step]
                waiting.append(target)
    return found


def _variables():
    """Those that are documented, and that the code knows."""
    documented = re.findall(r"POLYAXON_\w+", "".join((ROOT / "docs" / page).read_text() for page in PAGES_OF_VARIABLES))
    code = "".join(path.read_text() for path in (ROOT / "polyaxon").rglob("*.py"))
    for name in set(documented) - INTERNAL_VARIABLES:
        if re.search(rf'"(POLYAXON_)?{name.removeprefix("POLYAXON_")}"', code):
            yield f"variable {name}", []


def _chart_values():
    def paths(value):
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield from [key, *(f"{key}.{path}" for path in paths(inner))]

    for key, value in yaml.safe_load((ROOT / "helm/values.yaml").read_text()).items():
        yield f"chart {key}", paths(value)


def _python():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            is_ours = value.__module__.startswith("polyaxon")
            yield f"python {module.__name__}.{name}", _parameters(value) if is_ours else []
            if is_ours and inspect.isclass(value):
                for attribute in {name for name in dir(value) if not name.startswith("_")} - set(dir(Exception)):
                    yield f"python {module.__name__}.{name}.{attribute}", _parameters(getattr(value, attribute))


def _parameters(value):
    """Each way to call it: by position, by name, and leaving a parameter out."""
    function = value.__init__ if inspect.isclass(value) else value
    parameters = inspect.signature(function).parameters.values() if inspect.isfunction(function) else ()
    for position, parameter in enumerate((parameter for parameter in parameters if parameter.name != "self"), 1):
        yield {
            parameter.POSITIONAL_ONLY: f"{position}",
            parameter.POSITIONAL_OR_KEYWORD: f"{position}={parameter.name}",
            parameter.VAR_POSITIONAL: "*",
            parameter.KEYWORD_ONLY: parameter.name,
            parameter.VAR_KEYWORD: "**",
        }[parameter.kind]
        if parameter.default is not parameter.empty:
            yield f"[{parameter.name}]"


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    django.setup()
    merged = defaultdict(set, pinned())
    for thing, members in current().items():
        merged[thing] |= members
    PIN.write_text("".join(" ".join([f"{thing}:", *sorted(merged[thing])]) + "\n" for thing in sorted(merged)))


if __name__ == "__main__":
    main()

"""Finds an Experiment's trial template, checks its placeholders, and fills them in."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from polyaxon.formats.core.limits import MAX_FILE_BYTES
from polyaxon.formats.core.parsing import parse
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.tree import Node, ReadBudget
from polyaxon.formats.kubernetes.katib.sections import ConfigMapSource, ExperimentSpec, TrialTemplate
from polyaxon.spec.problems import Source
from polyaxon.spec.scalars import shown

PLACEHOLDER = re.compile(r"\$[{<]trialParameters\.([^{}<>]{1,250})[}>]")
"""In a ConfigMap's text the braces become angle brackets, since YAML would take them for a map within a list."""
TRIAL_NAME = "${trialSpec.Name}"
_METADATA = re.compile(r"\$\{trialSpec\.(?:Name|Namespace|Kind|APIVersion|(Labels|Annotations)\[(.+)\])\}")
_CONDITIONS = {"successCondition": "Complete|Completed|Succeeded", "failureCondition": "Failed"}
_IS_TRUE = r'(#\|#\(status==?"True"\))?#?'


def find_job(section: TrialTemplate, at: Cursor) -> Cursor:
    """Returns the job's manifest, with the file's other objects but for the one that held it. Raises InvalidSpec."""
    job, holder = at / "trialSpec", None
    if bool(section.trialSpec) == bool(section.configMap):
        at.error("give the trial's job in one way: as trialSpec, or as a configMap")
    elif section.configMap:
        job, holder = _in_a_config_map(section.configMap, at / "configMap")
    at.report.raise_errors()
    others = tuple(document.node for document in at.documents if document.node is not holder)
    # With no parent, since the parent's documents have the holder.
    return Cursor(replace(job.node, documents=others), at.report, job.path)


def check_conditions(section: TrialTemplate, at: Cursor) -> None:
    """Refuses any but the job's own, since trials would otherwise end in other ways than the file says."""
    for key, usual in _CONDITIONS.items():
        written = "".join(getattr(section, key).split())
        if written and not re.fullmatch(rf'status\.conditions\.#\(type==?"({usual})"\){_IS_TRUE}', written):
            advice = "remove this, and say when the job succeeds or fails in its own policies"
            (at / key).error(f"this condition cannot be evaluated, since a trial ends as its job does; {advice}")


def read_references(spec: ExperimentSpec, job: Cursor, at: Cursor) -> dict[str, str]:
    """Returns what each placeholder stands for, and reports the names that are unused or undeclared."""
    parameters, references = [parameter.name for parameter in spec.parameters], {}
    listed = at / "trialTemplate" / "trialParameters"
    used = {name: place for place, text in _texts(job) for name in PLACEHOLDER.findall(text)}
    for one, place in zip(spec.trialTemplate.trialParameters, listed, strict=False):
        if one.name in references:
            (place / "name").error(f"another trial parameter is named {shown(one.name)}; rename one of them")
        elif one.name not in used:
            (place / "name").error(f"the job never uses ${{trialParameters.{one.name}}}; use it there, or remove this")
        if one.reference not in parameters and metadata_value(one.reference, job) is None:
            advice = did_you_mean(one.reference, parameters) or f"write {one_of([*parameters, TRIAL_NAME])}"
            problem = "is neither a parameter nor in the job's metadata"
            (place / "reference").error(f"{shown(one.reference)} {problem}; {advice}")
        references[one.name] = one.reference
    for name in used.keys() - references.keys():
        advice = did_you_mean(name, references) or "add it under trialParameters"
        used[name].error(f"the trial parameter {shown(name)} is not declared; {advice}")
    for name, place in zip(parameters, at / "parameters", strict=False):
        if name not in references.values() and not at.report.errors:
            (place / "name").error(f"no trial would get {name}; add a trial parameter with `reference: {name}`")
    return references


def metadata_value(reference: str, job: Cursor) -> str | None:
    """Returns the value of a reference such as `${trialSpec.Labels[app]}`, or None if it has none."""
    if not (found := _METADATA.fullmatch(reference)):
        return None
    if found[1]:
        value = (job / "metadata" / found[1].lower() / found[2]).node.value
        return str(value) if isinstance(value, str) else None
    places = {"Name": job / "metadata" / "name", "Namespace": job / "metadata" / "namespace", "Kind": job / "kind"}
    key = reference.removeprefix("${trialSpec.").removesuffix("}")
    return str(places.get(key, job / "apiVersion").node.value or "default")


def with_metadata(job: Node, **values: Node) -> Node:
    metadata = job.entries.get("metadata") or Node({}, job.place)
    if not isinstance(metadata.value, dict | None):  # the job's reader says so
        return job
    return replace(job, value=job.entries | {"metadata": replace(metadata, value=metadata.entries | values)})


def filled(job: Node, values: Mapping[str, str]) -> Node:
    """Returns a copy with the values in its keys and texts, where they stay text. Raises ValueError if it is huge."""
    room = MAX_FILE_BYTES

    def value_of(found: re.Match[str]) -> str:
        nonlocal room
        if (room := room - len(values[found[1]])) < 0:
            raise ValueError("with its parameters' values, this is over 1 MB; make them shorter")
        return values[found[1]]

    def fill(node: Node) -> Node:
        if isinstance(node.value, dict):
            return replace(node, value={PLACEHOLDER.sub(value_of, key): fill(one) for key, one in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=list(map(fill, node.value)))
        return replace(node, value=node.value and type(node.value)(PLACEHOLDER.sub(value_of, node.value)))

    return fill(job)


def _in_a_config_map(source: ConfigMapSource, at: Cursor) -> tuple[Cursor, Node | None]:
    maps = (one for one in at.documents if (one / "kind").node.value == "ConfigMap")
    holder = next((one for one in maps if (one / "metadata" / "name").node.value == source.configMapName), None)
    if not holder:
        advice = "add it to the file or with a further -f, or write the job as trialSpec"
        (at / "configMapName").error(f"the ConfigMap {shown(source.configMapName)} is not among the files; {advice}")
        return at, None
    text = holder / "data" / source.templatePath
    if not isinstance(text.node.value, str):
        keys = list((holder / "data").node.entries) or ["one under its data"]
        (at / "templatePath").error(f"the ConfigMap has no {shown(source.templatePath)}; write {one_of(keys)}")
        return at, None
    place, content = text.node.place, PLACEHOLDER.sub(r"$<trialParameters.\1>", text.node.value)
    above = "\n" * ((place.line or 1) - (not text.node.is_literal_block))  # so that problems have the file's lines
    tree = parse(Source(place.file or "", above + content), at.report, ReadBudget())
    return text.with_node(tree or text.node), holder.node


def _texts(at: Cursor) -> Iterator[tuple[Cursor, str]]:
    if isinstance(at.node.value, str):
        yield at, at.node.value
    for child in at:
        yield child, child.key
        yield from _texts(child)

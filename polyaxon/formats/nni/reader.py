"""Reads an NNI config as a group."""

import json
import re
import unicodedata
from dataclasses import astuple, replace
from typing import Annotated, Any

from pydantic import PlainValidator

from polyaxon.formats.core.limits import MAX_NAME, MAX_TEXT_BYTES
from polyaxon.formats.core.parsing import parse
from polyaxon.formats.core.reading import NO_END, Advice, Dialect, Given, Reading, shown_command
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.tree import ReadBudget
from polyaxon.formats.nni.keys import KeyReader, folded, value
from polyaxon.formats.nni.search_space import pinned, read_axes, read_params
from polyaxon.formats.nni.service import MANAGER_REASONS, read_service
from polyaxon.formats.nni.tuning import read_sweep
from polyaxon.lifecycle.diagnosis import Remedies
from polyaxon.search import algorithms
from polyaxon.search.sampling import Sampler
from polyaxon.spawners.plan import Runtime
from polyaxon.spec import quantities
from polyaxon.spec.fields import PositiveCount
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Sweep
from polyaxon.spec.problems import InvalidSpec, NoEnd, Problem, Source
from polyaxon.spec.search import NO_LIMIT, Axis
from polyaxon.spec.workload import Environment, RuntimeOptions, Template, Termination, Workload

_MARKERS = ("trainingService", "trainingServicePlatform", "trialConcurrency", "searchSpace", "trialCommand", "tuner")
_SPACE_FILE = ("searchSpaceFile", "searchSpacePath")
_MANAGER_KEYS = ("logLevel", "logDir", "logCollection", "versionCheck", "multiThread", "experimentWorkingDirectory")
_IGNORED = {
    **MANAGER_REASONS,
    **dict.fromkeys(_MANAGER_KEYS, MANAGER_REASONS["debug"]),
    "authorName": "a run belongs to whoever submits it",
    "tunerGpuIndices": "the search runs in the server, on no GPU",
}
_REFUSED = {
    "useAnnotation": "write a search space, and call nni.get_next_parameter() in the trial",
    "multiPhase": "a trial gets one set of parameters, so remove it",
    "advisor": "write a tuner, or for Hyperband a polyaxonfile",
    "sharedStorage": "remove it, since outputs are kept in any case",
}


def recognises(at: Cursor) -> bool:
    keys = set(map(folded, at.node.entries))
    return not keys & {"version", "kind"} and bool(keys & set(map(folded, _MARKERS)))


def side_files(at: Cursor) -> list[str]:
    name = KeyReader(Cursor(at.node, ProblemReport())).find(*_SPACE_FILE).node.value
    return [str(name)] if isinstance(name, str) else []


def read(at: Cursor, given: Given) -> Reading:
    written = set(map(folded, at.node.entries))
    top = KeyReader(at, is_v1="trainingservice" not in written and bool(written & {"trainingserviceplatform", "trial"}))
    top.ignore(_IGNORED)
    top.refuse(_REFUSED)
    if (kind := top.get(str, "experimentType", default="hpo")).lower() != "hpo":
        top.find("experimentType").error(f"the experimentType {kind} is not supported; only hpo is")
    service, axes = read_service(top), _search_space(top, given)
    params = read_params(given.params, axes, at.report)
    sweep = read_sweep(
        top,
        pinned(axes, params),
        top.get(PositiveCount, "maxTrialNumber", "maxTrialNum", default=NO_LIMIT),
        concurrency=top.need(PositiveCount, "trialConcurrency"),
        max_duration=top.get(_Duration, "maxExperimentDuration", "maxExecDuration"),
    )
    name, description = top.get(str, "experimentName", default=""), top.get(str, "description", default="")
    timeout = top.get(_Duration, "maxTrialDuration")
    top.finish()
    at.report.raise_errors()
    assert sweep

    trials, sampler = algorithms.count_trials(sweep), Sampler(sweep.axes, [], 0)
    if trials is None and sweep.max_duration is None:
        top.find("maxTrialNumber", "maxTrialNum").warning(NO_END, NoEnd)
    base = Workload(
        dialect=DIALECT.name,
        kind=Kind.EXPERIMENT,
        name=re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", name)).strip("-")[:MAX_NAME] or None,
        description=description,
        framework="nni",
        runtime=Runtime.NNI,
        runtime_options=RuntimeOptions(role_names=service.role_names),
        roles=service.roles,
        environment=Environment(service_account=service.service_account, storage=service.storage),
        termination=Termination(timeout=timeout, forgives_stragglers=True),
    )
    content = json.dumps([astuple(at.node.place), [axis.name for axis in axes]])
    trial = Template(dialect=DIALECT.name, base=base, content=content)
    point = sampler.point_at(0.5 for _ in sampler.dimensions) | params
    spec = instantiate(trial, replace(given, params=point))
    return Reading(
        Sweep(search=sweep, trial=trial, workload=spec),
        warnings=at.report.in_order(at.report.warnings),
        commands=[shown_command(spec)],
        trials=trials,
        given_params=params,
        code_folder=service.code_folder,
    )


def instantiate(template: Template, given: Given) -> Workload:
    """Gives the trial its params in the order of the search space."""
    assert template.base
    place, names = json.loads(template.content)
    params = {name: given.params[name] for name in names} | dict(given.params)
    if len(ordered := json.dumps(params)) > MAX_TEXT_BYTES:
        message = f"a trial's parameters are over {MAX_TEXT_BYTES:,} bytes; put large values in a file"
        raise InvalidSpec([Problem(message, *place)])
    options = template.base.runtime_options.model_copy(update={"ordered_params": ordered})
    return template.base.with_env(given.env).model_copy(update={"params": params, "runtime_options": options})


ADVICE = Advice(
    remedies=Remedies(
        package="name an image that has it in dockerImage",
        memory="raise memorySize",
        shared_memory="raise memorySize, which bounds it",
        disk="write less, or ask the cluster's administrator for a higher default",
    ),
    pass_param="take it from nni.get_next_parameter()",
    report_metric="call nni.report_final_result() with a number, or a map that has `default`",
    report_example="nni.report_final_result(0.31)",
)
DIALECT = Dialect("nni", recognises, read, instantiate, side_files, ADVICE)


def _search_space(top: KeyReader, given: Given) -> list[Axis]:
    inline, file = top.find("searchSpace"), top.find(*_SPACE_FILE)
    if inline.is_written:
        if file.is_written:
            file.error(f"the search space is also given as {inline.key}; keep one of them")
        return read_axes(inline)
    if not file.is_written:
        file.error(f"missing or empty; give {file.key} the name of a JSON or YAML file, or write searchSpace")
    elif (name := value(str, file)) in given.files:
        tree = parse(Source(name, given.files[name]), top.at.report, ReadBudget())
        return read_axes(Cursor(tree, top.at.report)) if tree else []
    else:
        file.error(f"there is no file {name}; name it relative to the config, and over REST send it under `files`")
    return []


def _duration(written: Any) -> float | None:
    """Parses a duration. One over a year is None, since configs say 999d or 9999h for no limit."""
    found = re.fullmatch(r"([0-9]{1,20})([dhms]?)", str(written).lower())
    if found and int(found[1]) * quantities.seconds(f"1{found[2]}") > quantities.MAX_SECONDS:
        return None
    if not (seconds := quantities.seconds(written)):
        raise ValueError("this leaves no time at all; write a duration such as 1h, or remove it")
    return seconds


_Duration = Annotated[float | None, PlainValidator(_duration)]

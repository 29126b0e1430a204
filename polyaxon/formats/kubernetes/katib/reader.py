"""Reads a Katib Experiment as a group."""

import shlex
from dataclasses import replace
from typing import Any

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.core.tree import serialize
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.jobs import JOB_READERS
from polyaxon.formats.kubernetes.katib import algorithms, collector, parameters, template
from polyaxon.formats.kubernetes.katib.sections import API_VERSION, ExperimentSpec
from polyaxon.formats.kubernetes.katib.trial import TrialPlan, settings_of
from polyaxon.formats.kubernetes.manifest import Manifest, name_of, tags_of
from polyaxon.search.algorithms import count_trials
from polyaxon.search.sampling import Sampler
from polyaxon.spec.operation import Sweep
from polyaxon.spec.problems import NoEnd
from polyaxon.spec.scalars import shown
from polyaxon.spec.search import Search

KIND = "Experiment"
_OTHER_ENGINES = {"Workflow": "Argo's", "PipelineRun": "Tekton's", "TaskRun": "Tekton's"}


def read(at: Cursor, given: Given) -> Reading:
    report, spec_at = at.report, at / "spec"
    _refuse_what_cannot_run(at)
    manifest = validate(Manifest, at)
    spec = validate(ExperimentSpec, spec_at) if manifest else None
    if report.errors or not (manifest and spec):
        raise report.failure()

    trial_at, tags = spec_at / "trialTemplate", tags_of(manifest.metadata, at / "metadata")
    axes = parameters.read_axes(spec.parameters, spec_at / "parameters", is_grid=spec.algorithm.algorithmName == "grid")
    pinned = parameters.read_given(given.params, spec.parameters, at)
    source = collector.read_source(spec, spec_at / "metricsCollectorSpec")
    template.check_conditions(spec.trialTemplate, trial_at)
    job = _job(spec, at)
    references = template.read_references(spec, job, spec_at)
    report.raise_errors()
    search = algorithms.read_search(spec, axes, pinned, spec_at)
    if (trials := count_trials(search)) is None:
        end = "it is stopped" if search.goal is None else "it reaches its goal or is stopped"
        (spec_at / "maxTrialCount").warning(
            f"with no maxTrialCount, this sweep runs until {end}; add one to limit it", NoEnd
        )

    plan = TrialPlan(
        job=serialize(job.node),
        path=job.path,
        settings=settings_of(trial_at),
        name=name_of(manifest.metadata) or "trial",
        references=references,
        listed={one.name: list(one.feasibleSpace.list) for one in spec.parameters},
        source=source.model_dump() if source else None,
        retain=spec.trialTemplate.retain,
    )
    typical = plan.make(replace(given, params=_typical_point(search)), report, "00000000")
    typical = typical.model_copy(update={"name": name_of(manifest.metadata), "tags": tags})
    commands = [shlex.join(role.template.arguments) for role in typical.roles if role.template]
    # The job has the Experiment's namespace, of which one warning is enough.
    warnings = {(one.file, one.line, one.message): one for one in reversed(report.warnings)}
    return Reading(
        Sweep(search=search, trial=plan.as_template(), workload=typical),
        warnings=report.in_order(list(reversed(warnings.values()))),
        blockers=report.in_order(report.blockers),
        commands=list(dict.fromkeys(filter(None, commands))),
        trials=trials,
        given_params=pinned,
        code_folder=None,
    )


def _refuse_what_cannot_run(at: Cursor) -> None:
    """Raises InvalidSpec at once, since the rest of such a file follows other rules and would only add noise."""
    if (version := (at / "apiVersion").node.value) not in (API_VERSION, None):
        (at / "apiVersion").error(f"an Experiment of {shown(version)} is not read; write one of {API_VERSION}")
    algorithms.check_name(at / "spec")
    if (job := at / "spec" / "trialTemplate" / "trialSpec").node.entries:
        _check_kind(job)
    at.report.raise_errors()


def _job(spec: ExperimentSpec, at: Cursor) -> Cursor:
    job = template.find_job(spec.trialTemplate, at / "spec" / "trialTemplate")
    _check_kind(job)
    namespace = at / "metadata" / "namespace"
    return job.with_node(template.with_metadata(job.node, namespace=namespace.node)) if namespace.is_written else job


def _check_kind(job: Cursor) -> None:
    if (kind := str((job / "kind").node.value)) not in JOB_READERS:
        what = f"{_OTHER_ENGINES[kind]} {kind}" if kind in _OTHER_ENGINES else shown((job / "kind").node.value)
        (job / "kind").error(f"{what} cannot be a trial; write a job of the kind {one_of(JOB_READERS)}")


def _typical_point(search: Search) -> dict[str, Any]:
    """Returns a grid's first point, or else the middle of the space."""
    sampler = Sampler(search.axes, [], 0)
    point = sampler.point_at(0 if search.grid_search else 0.5 for _ in sampler.dimensions)
    point = {name: float(f"{value:.12g}") if type(value) is float else value for name, value in point.items()}
    if search.grid_search:
        point |= {axis.name: axis.values[0] for axis in search.axes if axis.values}
    if halving := search.halving:
        point[halving.resource.name] = halving.resource.amount(halving.max_iter)
    return point

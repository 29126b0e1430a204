"""Adds to a job the objects of its file that belong to it, and names the others."""

import json
import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

from polyaxon.formats.core.reading import Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.objects.config_maps import read_config_map
from polyaxon.formats.kubernetes.objects.others import name_other
from polyaxon.formats.kubernetes.objects.services import read_service
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.objects import DEFAULT_NAMESPACE, ConfigMap, Objects, Service, config_map_references
from polyaxon.spec.pod_template import is_dns_label
from polyaxon.spec.problems import Problem
from polyaxon.spec.workload import Workload

MAX_OF_A_KIND = 32
"""The most Services, and the most ConfigMaps, that a file may have."""
MAX_NAMESPACES = 8
_READ_WITH_THE_JOB = {"TrainJob": ("TrainingRuntime", "ClusterTrainingRuntime")}
_SPELLED_NAMESPACE = re.compile(r"\.([a-z0-9][-a-z0-9]{0,62})\.svc\b")


def with_objects(reading: Reading, job: Cursor) -> Reading:
    """Completes the reading of a job's manifest. Raises InvalidSpec."""
    report = job.report
    spec = reading.spec.model_copy(update={"objects": _Gatherer(job, reading.spec).objects()})
    report.raise_errors()
    return replace(
        reading,
        operation=reading.operation.with_workload(spec),
        warnings=report.in_order(_joined(reading.warnings, report.warnings)),
        blockers=report.in_order(_joined(reading.blockers, report.blockers)),
    )


class _Gatherer:
    def __init__(self, job: Cursor, spec: Workload) -> None:
        self._job, self._spec, self._namespace = job, spec, _text(job / "metadata" / "namespace")
        self._pods = [role.template.pod for role in spec.roles if role.template]
        self._services: list[Service] = []
        self._config_maps: list[ConfigMap] = []
        self._spelled: list[str] = []

    def objects(self) -> Objects:
        counts: Counter[str] = Counter()
        for at in self._job.documents:
            kind, name = at.key, _text(at / "metadata" / "name")
            counts[kind] += 1
            if kind in _READ_WITH_THE_JOB.get(_text(self._job / "kind"), ()):
                continue
            # Other groups have a Service too, such as Knative's.
            if kind not in ("Service", "ConfigMap") or "/" in _text(at / "apiVersion"):
                name_other(at, kind, name[:253])
            elif counts[kind] > MAX_OF_A_KIND:
                at.error(f"a job has at most {MAX_OF_A_KIND} objects of this kind; use fewer")
            else:
                self._take(at, name)
        return Objects(services=self._services, config_maps=self._config_maps, namespaces=self._namespaces())

    def _take(self, at: Cursor, name: str) -> None:
        metadata = at / "metadata"
        found: object = None
        namespace = _text(metadata / "namespace")
        if not name:
            (metadata / "name").error(f"missing or empty; give the {at.key} the name by which the job knows it")
        elif namespace and self._namespace not in ("", namespace):
            (metadata / "namespace").warning(
                f"the job is in {self._namespace}, so this {at.key} is not its own and is not created; write the same"
                " namespace in both, or apply it with kubectl"
            )
        elif at.key == "Service":
            found = service = read_service(at, name, self._labels)
            self._services += filter(None, [service])
        else:
            found = config_map = read_config_map(at, name, self._references)
            self._config_maps += filter(None, [config_map])
        if found:
            self._spelled.append(namespace)
            for part in (metadata / "labels", metadata / "annotations"):
                if any(not entry.key.startswith("kubectl.kubernetes.io/") for entry in part):
                    part.warning(f"these are ignored, since each run's own {at.key} has only the platform's")

    def _namespaces(self) -> list[str]:
        """A job that names no namespace may be meant for any that its DNS names spell."""
        found = [self._namespace]
        if not self._namespace:
            texts = json.dumps([self._pods, [one.data for one in self._config_maps]])
            found = [*self._spelled, DEFAULT_NAMESPACE, *_SPELLED_NAMESPACE.findall(texts)]
        return list(dict.fromkeys(filter(is_dns_label, found)))[:MAX_NAMESPACES] or [DEFAULT_NAMESPACE]

    @cached_property
    def _labels(self) -> list[dict[str, str]]:
        plan = make_plan(self._spec)
        return list(map(plan.labels, plan.replicas))

    @cached_property
    def _references(self) -> list[dict[str, Any]]:
        return [reference for pod in self._pods for reference in config_map_references(pod)]


def _joined(known: list[Problem], more: list[Problem]) -> list[Problem]:
    return known + [problem for problem in more if problem not in known]


def _text(at: Cursor) -> str:
    return str(at.node.value) if isinstance(at.node.value, str) else ""

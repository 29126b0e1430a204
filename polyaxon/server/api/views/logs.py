"""Logs in pages, which a follower can pick up again after any break, and as one download."""

from collections.abc import Iterator
from typing import Any

from django.http import Http404, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import remove_query_param, replace_query_param
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import DownloadView, download
from polyaxon.server.artifacts.outputs import require_logs
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.models import Experiment, Job, storage
from polyaxon.spec.messages import listing
from polyaxon.storage.logs import cursors, files, merging, records
from polyaxon.storage.logs.merging import Labeller, label_of


class LogLineSerializer(serializers.Serializer[Any]):
    job = serializers.CharField()
    attempt = serializers.IntegerField()
    completion = serializers.IntegerField(required=False, help_text="Where a replica runs several in turn.")
    time = serializers.DateTimeField()
    text = serializers.CharField(allow_blank=True, help_text="Bytes that are not UTF-8 are replaced.")
    continues = serializers.BooleanField(help_text="The line goes on in this job's next entry.")


class LogPageSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = LogLineSerializer(many=True)
    status = serializers.CharField(help_text="The experiment's, so that a follower needs no second request.")
    reason = serializers.CharField()
    message = serializers.CharField()


class Logs(APIView):
    @extend_schema(parameters=[inputs.LogPageFilter], responses=LogPageSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Lists the lines of every replica and attempt in order of time, about 1 MiB a page."""
        options = inputs.validated(inputs.LogPageFilter, request.query_params)
        experiment = find_experiment(user_of(request), pk)  # before the files: once it is final, they are complete
        jobs = _chosen_jobs(experiment, options)
        paths, offsets = [job.log_path for job in jobs], cursors.decode(options.get("cursor", "0"), len(jobs))
        _fetch([job for job, offset in zip(jobs, offsets, strict=True) if offset != merging.FINISHED])
        if any(map(files.is_within_record, paths, offsets)):
            raise Refused("The cursor is not of this log. Use a page's `next` as it is.")
        if "tail" in options and "cursor" not in options:
            offsets = merging.tail_offsets(paths, options["tail"])
        page = merging.read_page(paths, offsets)

        next_page = None
        if page.is_full or (options["follow"] and not experiment.is_final):
            cursor = cursors.encode(paths, page.offsets)
            next_page = replace_query_param(remove_query_param(request.build_absolute_uri(), "tail"), "cursor", cursor)
        names, turns = [job.name for job in jobs], _turns(experiment, jobs)
        lines = [
            {
                "job": names[source],
                "attempt": jobs[source].attempt,
                "time": record.stamp.decode(errors="replace"),
                "text": record.text.decode(errors="replace"),
                "continues": record.flag == records.PIECE,
                **({} if turns[source] is None else {"completion": turns[source]}),
            }
            for source, record in page.records
        ]
        condition = {"status": experiment.status, "reason": experiment.reason, "message": experiment.message}
        return Response({"next": next_page, "results": lines, **condition})


class LogDownload(DownloadView):
    @extend_schema(parameters=[inputs.LogFilter], responses={(200, "text/plain"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads the stored log. With `job` it is the very bytes that the job wrote; else each line is labelled."""
        options = inputs.validated(inputs.LogFilter, request.query_params)
        experiment = find_experiment(user_of(request), pk)
        jobs = _chosen_jobs(experiment, options)
        _fetch(jobs)
        text = _text(jobs, _turns(experiment, jobs), labelled="job" not in options)
        return download(text, "text/plain; charset=utf-8", f"experiment-{pk}.log")


def _chosen_jobs(experiment: Experiment, options: dict[str, Any]) -> list[Job]:
    require_logs(experiment)
    jobs = list(experiment.jobs.only("experiment", "attempt", "role", "index", "restart", "completion"))
    names = list(dict.fromkeys(job.name for job in jobs))
    if "job" in options and options["job"] not in names:
        raise Http404(f"Experiment {experiment.pk} has no job {options['job']!r}; it has {listing(names) or 'none'}.")
    if options.get("attempt", 1) > experiment.attempt:
        raise Http404(f"Experiment {experiment.pk} is at attempt {experiment.attempt}.")
    if "completion" in options and not (jobs := [job for job in jobs if job.completion == options["completion"]]):
        raise Http404(f"Experiment {experiment.pk} has not started a completion {options['completion']}.")
    return [
        job for job in jobs if options.get("job") in (None, job.name) and options.get("attempt") in (None, job.attempt)
    ]


def _turns(experiment: Experiment, jobs: list[Job]) -> list[int | None]:
    """Returns each job's completion, where its name does not tell it."""
    roles = {role.name for role in experiment.spec.roles if role.takes_turns} if jobs else ()
    return [job.completion if job.role in roles else None for job in jobs]


def _fetch(jobs: list[Job]) -> None:
    for experiment, attempt in {(job.experiment_id, job.attempt) for job in jobs}:
        storage().fetch_logs(experiment, attempt, [job.incarnation for job in jobs if job.attempt == attempt])


def _text(jobs: list[Job], turns: list[int | None], *, labelled: bool) -> Iterator[bytes]:
    paths, labeller = [job.log_path for job in jobs], Labeller()
    names = [label_of(job.name, completion) for job, completion in zip(jobs, turns, strict=True)]

    def render(source: int, record: records.Record) -> bytes:
        continues = record.flag == records.PIECE
        if not labelled:
            return record.text if continues else record.text + b"\n"
        line = labeller.render(names[source], jobs[source].attempt, record.text.decode("latin-1"), continues=continues)
        return line.encode("latin-1")  # there and back, so that every byte stays as it is

    attempts = {(job.experiment_id, job.attempt) for job in jobs}
    page = merging.Page([], [], is_full=True)
    while page.is_full:
        for experiment, attempt in attempts:
            storage().touch_logs(experiment, attempt)  # a slow download may outlast the working copies
        page = merging.read_page(paths, page.offsets)
        yield b"".join(render(*entry) for entry in page.records)

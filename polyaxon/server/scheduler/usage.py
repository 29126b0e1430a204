"""Keeps each job's peak CPU and memory use."""

from dataclasses import dataclass

from django.conf import settings
from django.db.models import Q, Subquery

from polyaxon.backends.base import Attempt, Backend, Rejected, Sample
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment, Job


@dataclass
class Track:
    last: Sample
    peak_cpu: float | None = None
    peak_memory: float | None = None


class UsageMeter:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tracks: dict[tuple[Attempt, str], Track] = {}

    def sample(self) -> None:
        running = Experiment.objects.filter(status=Status.RUNNING, backend=settings.BACKEND, usage_note="")
        try:
            samples = self._backend.sample_use() if running.exists() else []
        except Rejected as error:
            running.update(usage_note=f"CPU and memory use are not sampled. {error}")
            return
        self._tracks = {(sample.attempt, sample.job): self._follow(sample) for sample in samples}

    def _follow(self, sample: Sample) -> Track:
        track = self._tracks.get((sample.attempt, sample.job))
        if not track or sample.cpu_seconds < track.last.cpu_seconds:  # as when the replica was started again
            track = Track(sample)
        use = {"peak_memory": round(sample.memory_bytes / 2**20, 1)}
        if sample.time > track.last.time:
            cores = (sample.cpu_seconds - track.last.cpu_seconds) / (sample.time - track.last.time)
            use["peak_cpu"] = round(max(cores, 0), 2)
        job = Job.objects.named(sample.job).filter(experiment=sample.attempt.experiment, attempt=sample.attempt.number)
        job = job.filter(restart=Subquery(job.order_by("-restart").values("restart")[:1]))
        for name, amount in use.items():
            if getattr(track, name) is None or amount > getattr(track, name):
                setattr(track, name, amount)
                job.filter(Q(**{name: None}) | Q(**{f"{name}__lt": amount})).update(**{name: amount})
        track.last = sample
        return track

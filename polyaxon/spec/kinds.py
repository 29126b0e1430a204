"""The kinds of experiment, and what each can do. Other code asks for a trait, and never tests which kind it has."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Kind(StrEnum):
    """What a file's `kind` says, and the API shows."""

    EXPERIMENT = "experiment"
    GROUP = "group"
    JOB = "job"
    BUILD = "build"
    NOTEBOOK = "notebook"
    TENSORBOARD = "tensorboard"
    SERVICE = "service"
    PIPELINE = "pipeline"
    SCHEDULE = "schedule"

    @property
    def traits(self) -> "Traits":
        return TRAITS[self]


@dataclass(frozen=True)
class Traits:
    noun: str
    """What pages and messages call it."""
    is_default: bool = False
    """It is a plain experiment, so lists do not label it with its kind."""
    is_managed: bool = True
    """The platform starts it, and so can queue, suspend and repeat it."""
    has_jobs: bool = True
    """It has replicas of its own, each with a log."""
    has_trials: bool = False
    """It searches, by making child experiments."""
    has_steps: bool = False
    """It runs a graph of child experiments."""
    has_firings: bool = False
    """It starts a child experiment at each of its due times."""
    has_metrics: bool = True
    """It, or its trials, may log metrics."""
    has_outputs: bool = True
    """It has files of its own for a user to download, copy or resume from."""
    keeps_working_folder: bool = True
    """What its command writes beside its code is saved with its outputs."""
    is_service: bool = False
    """It serves web pages through the proxy until it is stopped."""
    serves_own_program: bool = False
    """What serves its pages is the user's command, which `Workload.service` describes. It takes no token of ours."""
    has_kernels: bool = False
    """It is a Jupyter server: it takes a token, and says itself whether its kernels are busy."""
    is_personal: bool = False
    """Only its own user may open or repeat it. Its outputs were written by hand, so they never expire."""
    views_runs: bool = False
    """It shows other runs' outputs as they grow, without waiting for those runs to end."""
    makes_image: bool = False

    @property
    def has_loggers(self) -> bool:
        """The TensorBoard and CSV logs that it writes become its metrics. A notebook's may be of many experiments."""
        return self.has_metrics and not self.is_service


_TOOL = Traits("", has_metrics=False, has_outputs=False, keeps_working_folder=False)

TRAITS = {
    Kind.EXPERIMENT: Traits("experiment", is_default=True),
    Kind.GROUP: Traits("group", has_jobs=False, has_trials=True, has_outputs=False),
    Kind.JOB: Traits("job"),
    Kind.BUILD: replace(_TOOL, noun="build", makes_image=True),
    Kind.NOTEBOOK: Traits("notebook", keeps_working_folder=False, is_service=True, has_kernels=True, is_personal=True),
    Kind.TENSORBOARD: replace(_TOOL, noun="TensorBoard", is_service=True, views_runs=True),
    Kind.SERVICE: Traits("service", is_service=True, serves_own_program=True, is_personal=True),
    Kind.PIPELINE: replace(_TOOL, noun="pipeline", has_jobs=False, has_steps=True),
    Kind.SCHEDULE: replace(_TOOL, noun="schedule", has_jobs=False, has_firings=True),
}
EXTERNAL_TRAITS = Traits("external run", is_default=True, is_managed=False, has_jobs=False)
"""The traits of a run that was started outside the platform. Its kind is `experiment`."""

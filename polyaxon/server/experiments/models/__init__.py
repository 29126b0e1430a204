"""The tables of experiments: the one that every kind shares, and those around it."""

from polyaxon.server.experiments.models.details import Build, Heartbeat, QueueEntry, Stage, SweepOverrides
from polyaxon.server.experiments.models.environment import Environment, Machine, Python
from polyaxon.server.experiments.models.experiment import (
    EXTERNAL,
    Dependency,
    Experiment,
    GivenOptions,
    Installation,
    Purpose,
    Relation,
    having,
)
from polyaxon.server.experiments.models.files import OutputsFolder, SavedPath, SavingMark, Snapshot, new_key, storage
from polyaxon.server.experiments.models.jobs import HistoryEntry, Job, create_jobs
from polyaxon.server.experiments.models.params import Param
from polyaxon.server.experiments.models.steps import Step, StepCounts

__all__ = [
    "EXTERNAL", "Build", "Dependency", "Environment", "Experiment", "GivenOptions", "Heartbeat", "HistoryEntry",
    "Installation", "Job", "Machine", "OutputsFolder", "Param", "Purpose", "Python", "QueueEntry", "Relation",
    "SavedPath", "SavingMark", "Snapshot", "Stage", "Step", "StepCounts", "SweepOverrides", "create_jobs", "having",
    "new_key", "storage",
]  # fmt: skip

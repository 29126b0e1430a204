from django.db import models

from polyaxon.server.experiments.models import Experiment, Job


class Record(models.Model):
    """What MLflow keeps of a run and an Experiment has no place for. It changes under the experiment's lock."""

    experiment = models.OneToOneField(Experiment, models.CASCADE, primary_key=True, related_name="+")
    params = models.JSONField(default=dict, help_text="The text of each, as it was logged.")
    tags = models.JSONField(default=dict)
    datasets = models.JSONField(default=list)
    receipts = models.BinaryField(default=bytes, help_text="Digests of the latest requests that had points.")

    def __str__(self) -> str:
        return f"MLflow's record of experiment {self.experiment_id}"


class Handover(models.Model):
    """Records that a job's client has been given the job's own run, so the script's further runs are children."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    scripts = models.JSONField(null=True, help_text="Those that have had it, by MLflow's source name.")

    def __str__(self) -> str:
        return f"handover to job {self.job_id}"

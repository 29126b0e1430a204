from django.db import models

from polyaxon.server.experiments.models import Experiment

MAX_NAME_LENGTH = 250


class Series(models.Model):
    """One metric of one replica in one attempt."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="series", db_index=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    job = models.CharField(max_length=64)
    attempt = models.PositiveIntegerField()
    count = models.PositiveBigIntegerField(default=0)
    next_step = models.BigIntegerField(default=0, help_text="For a point that is logged without one.")
    tail = models.BinaryField(default=bytes, help_text="The newest points, until there are enough for a chunk.")
    sources = models.PositiveSmallIntegerField(default=0, db_default=0, help_text="Of all its points; see sources.py.")
    tail_sources = models.BinaryField(default=bytes, db_default=b"", help_text="A byte a point, if it has several.")

    logged_by = models.PositiveBigIntegerField(null=True, help_text="The deleted run that it was inherited from.")
    logged_in_attempt = models.PositiveIntegerField(null=True, help_text="Of that run.")

    class Meta:
        verbose_name_plural = "series"
        constraints = [models.UniqueConstraint(fields=["experiment", "name", "job", "attempt"], name="one_series")]

    def __str__(self) -> str:
        return f"{self.name} of {self.job}"

    @property
    def source(self) -> dict[str, int]:
        """The attempt and the experiment that logged it."""
        return {"attempt": self.logged_in_attempt or self.attempt, "experiment": self.logged_by or self.experiment_id}


class Chunk(models.Model):
    """Hundreds of points in one row, in the format of `points.PACKED`."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="chunks")
    count = models.PositiveIntegerField()
    sketch = models.BinaryField(help_text="Their extremes, from which a long series is thinned.")
    blocks = models.BinaryField(null=True, help_text="Their means and ranges, for charts. Without, points are read.")
    points = models.BinaryField()

    # For finding a point's twin from another source.
    sources = models.BinaryField(null=True, help_text="A byte for each point, or one for all.")
    min_step = models.BigIntegerField(null=True)
    max_step = models.BigIntegerField(null=True)
    min_time = models.FloatField(null=True)
    max_time = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"chunk {self.pk}"


class Summary(models.Model):
    """A metric's last, lowest and highest value, for lists. Only finite values count, so that NaN ranks nowhere."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="summaries", db_index=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    last = models.FloatField(null=True)
    min = models.FloatField(null=True)
    max = models.FloatField(null=True)

    # Where `last` is from.
    job = models.CharField(max_length=64)
    attempt = models.PositiveIntegerField()
    step = models.BigIntegerField()
    time = models.FloatField()

    # Of the same series, the point with the highest step, which MLflow calls the latest.
    furthest = models.FloatField(null=True, help_text="Null for NaN. It may be infinite.")
    furthest_step = models.BigIntegerField(null=True)
    furthest_time = models.FloatField(null=True)

    class Meta:
        verbose_name_plural = "summaries"
        constraints = [models.UniqueConstraint(fields=["experiment", "name"], name="one_summary")]
        indexes = [
            models.Index(fields=["name", "last", "experiment"], name="summaries_in_order"),
            models.Index(fields=["name", "furthest", "experiment"], name="summaries_by_furthest"),
        ]

    def __str__(self) -> str:
        return f"{self.name} = {self.last}"


class Alias(models.Model):
    """A logger's name for a metric that a replica also logs under another, by which it is stored."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="metric_aliases", db_index=False)
    job = models.CharField(max_length=64)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    stored_as = models.CharField(max_length=MAX_NAME_LENGTH)
    sources = models.PositiveSmallIntegerField(help_text="Those that use this name; see sources.py.")

    class Meta:
        verbose_name_plural = "aliases"
        constraints = [models.UniqueConstraint(fields=["experiment", "job", "name"], name="one_metric_alias")]

    def __str__(self) -> str:
        return f"{self.name} as {self.stored_as}"


class WandbRun(models.Model):
    """A run that a job began with `wandb.init`, and the experiment that holds it."""

    owner = models.ForeignKey(Experiment, models.CASCADE, related_name="wandb_runs", db_index=False)
    key = models.CharField(max_length=128, help_text="W&B's id.")
    run = models.ForeignKey(Experiment, models.SET_NULL, null=True, related_name="+")
    job = models.CharField(max_length=64)
    start = models.PositiveBigIntegerField(null=True, help_text="The id of the Job.")
    script = models.CharField(max_length=MAX_NAME_LENGTH)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_wandb_run")]

    def __str__(self) -> str:
        return self.key


class Stream(models.Model):
    """How much of one spool file has been stored, so that nothing that is sent twice counts twice."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="streams", db_index=False)
    name = models.CharField(max_length=64)
    offset = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "name"], name="one_stream")]

    def __str__(self) -> str:
        return self.name

from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from django.db import migrations, models


def count_from_history(apps: Any, editor: Any) -> None:
    """Earlier runs get the time for which their history shows them as running."""
    history = apps.get_model("experiments", "HistoryEntry").objects.using(editor.connection.alias)
    entries = history.order_by("experiment", "id").values_list("experiment", "status", "created_at")
    rows = []
    for pk, found in groupby(entries.iterator(), itemgetter(0)):
        changes = [(status == "running", time.timestamp()) for _, status, time in found]
        if any(is_running for is_running, _ in changes):
            seconds = sum(end - start for (is_running, start), (_, end) in pairwise(changes) if is_running)
            rows.append((seconds, changes[-1][1] if changes[-1][0] else None, pk))
    with editor.connection.cursor() as cursor:
        cursor.executemany(
            "UPDATE experiments_experiment SET seconds_run = %s, counting_since = %s WHERE id = %s", rows
        )


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0005_submitter_variables"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="counting_since",
            field=models.FloatField(help_text="Unix time. Null while its running time stands still.", null=True),
        ),
        migrations.AddField(
            model_name="experiment",
            name="heard_at",
            field=models.DateTimeField(
                help_text="When a script outside the platform last sent a heartbeat.", null=True
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="seconds_run",
            field=models.FloatField(
                help_text="Its running time up to counting_since; null until it starts.", null=True
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="pauses",
            field=models.JSONField(
                db_default=[], default=list, help_text="When its machine slept: pairs of Unix times."
            ),
        ),
        migrations.RunPython(count_from_history, migrations.RunPython.noop),
    ]

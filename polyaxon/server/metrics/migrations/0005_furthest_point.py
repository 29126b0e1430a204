import math
import struct
from typing import Any

from django.db import migrations, models

PACKED = struct.Struct("<qdd")


def find_furthest(apps: Any, schema_editor: Any) -> None:
    Chunk, Series, Summary = (apps.get_model("metrics", name) for name in ("Chunk", "Series", "Summary"))
    Summary.objects.update(furthest=models.F("last"), furthest_step=models.F("step"), furthest_time=models.F("time"))
    same = {name: models.F(f"experiment__summaries__{name}") for name in ("name", "job", "attempt")}
    leading = Series.objects.filter(**same).annotate(
        **{f"summary_{name}": models.F(f"experiment__summaries__{name}") for name in ("id", "last", "step", "time")}
    )
    after = 0
    while batch := list(leading.filter(pk__gt=after).order_by("pk")[:500]):
        after = batch[-1].pk
        for series in batch:
            best = [_furthest(series.tail)] if series.tail else []
            if series.count * PACKED.size > len(series.tail):
                chunks = Chunk.objects.filter(series=series).values_list("points", flat=True)
                best += map(_furthest, chunks.iterator(100))
            step, value, time = max(best, key=_rank, default=(0, 0.0, 0.0))
            if best and (step, value, time) != (series.summary_step, series.summary_last, series.summary_time):
                Summary.objects.filter(pk=series.summary_id).update(
                    furthest=None if math.isnan(value) else value, furthest_step=step, furthest_time=time
                )


def _furthest(packed: bytes) -> Any:
    return max(PACKED.iter_unpack(packed), key=_rank)


def _rank(point: Any) -> tuple[int, float, float]:
    return point[0], point[2], 0 if math.isnan(point[1]) else point[1]


class Migration(migrations.Migration):
    dependencies = [("metrics", "0004_inherited")]

    operations = [
        migrations.AddField(
            "summary", "furthest", models.FloatField(help_text="Null for NaN. It may be infinite.", null=True)
        ),
        migrations.AddField("summary", "furthest_step", models.BigIntegerField(null=True)),
        migrations.AddField("summary", "furthest_time", models.FloatField(null=True)),
        migrations.RunPython(find_furthest, migrations.RunPython.noop),
    ]

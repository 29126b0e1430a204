"""Writes one shard of a data set: points of the plane, labelled by whether they lie within a circle."""

import json
import math
import os
import random
from pathlib import Path

index = int(os.environ["JOB_COMPLETION_INDEX"])
generator = random.Random(index)
points = [(generator.gauss(0, 1), generator.gauss(0, 1)) for _ in range(500)]
shard = Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"], f"shard-{index}.json")
shard.write_text(json.dumps([[x, y, math.hypot(x, y) < 1.2] for x, y in points]))
print(f"wrote {shard.name}")

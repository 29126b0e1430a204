"""Makes one day's data: points of the plane, labelled by whether they lie within a circle."""

import argparse
import json
import math
import random
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--day")
day = parser.parse_args().day

random.seed(day)
Path("data").mkdir()
for name, size in [("train", 2000), ("test", 500)]:
    points = [(random.gauss(0, 1), random.gauss(0, 1)) for _ in range(size)]
    labels = [int(math.hypot(*point) < 1.2) for point in points]
    Path(f"data/{name}.json").write_text(json.dumps({"points": points, "labels": labels}))
    print(f"{size} points to {name} on for {day}")

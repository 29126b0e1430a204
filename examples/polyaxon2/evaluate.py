"""Measures the area that a trained model takes for the inside of the circle."""

import json
import sys
from pathlib import Path

from train import predict

from polyaxon import tracking

model = json.loads(Path(sys.argv[1]).read_text())
ticks = [(step + 0.5) / 25 - 1 for step in range(50)]
inside = sum(predict(model, x, y)[0] > 0.5 for x in ticks for y in ticks)
tracking.log_outputs(area=round(4 * inside / len(ticks) ** 2, 2))

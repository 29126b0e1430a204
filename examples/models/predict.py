"""Loads whichever version is the champion now."""

import json
from pathlib import Path

from polyaxon import tracking

line = json.loads(Path(tracking.download_model("line@champion"), "line.json").read_text())
print(f"the champion predicts {line['slope'] * 10 + line['offset']:.1f} for 10")

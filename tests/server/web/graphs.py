"""Pipelines of the shapes that are hard to draw, each as what its steps need."""

import json
import random


def chain(count):
    return {f"stage-{n}": [f"stage-{n - 1}"] * (n > 0) for n in range(count)}


def fan(count):
    shards = {f"shard-{n}": ["split"] for n in range(count - 2)}
    return {"split": [], **shards, "merge": list(shards)}


def layers(count, width=10):
    """Each step needs two that are near it in the layer before, and a few also one from further up."""
    draw, needs = random.Random(1), {}
    for layer, n in (divmod(number, width) for number in range(count)):
        near = draw.sample(range(max(n - 2, 0), min(n + 3, width)), 2)
        needs[f"fit-{layer}-{n}"] = [f"fit-{layer - 1}-{one}" for one in near if layer]
        if layer > 2 and draw.random() < 0.05:
            needs[f"fit-{layer}-{n}"].append(f"fit-{layer - 3}-{draw.randrange(width)}")
    return needs


def pipeline_file(needs, commands=None, **sections):
    steps = {name: {"needs": its, "run": {"cmd": (commands or {}).get(name, "true")}} for name, its in needs.items()}
    return json.dumps({"version": 1, "kind": "pipeline", "steps": steps, **sections})

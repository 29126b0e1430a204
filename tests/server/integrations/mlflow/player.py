"""Runs in MLflow's environment: plays each line of stdin as Python, and prints the answers in a comparable form."""

import ast
import json
import math
import re
import sys
import time
import traceback
from collections.abc import Mapping

import mlflow
import numpy as np
import pandas as pd
import requests
from mlflow import entities

STARTED = time.time() * 1000 - 600_000
RANDOM_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])")
LOCATIONS = ("artifact_uri", "artifact_location", "storage_location", "root_uri")
aliases = {}


def rest(method, route, **fields):
    """Calls a route that the client has no method for. The route is what follows the host."""
    credentials = mlflow.tracking._get_store().get_host_creds()
    headers = {"Authorization": f"Bearer {credentials.token}"} if credentials.token else {}
    given = {"params" if method == "GET" else "json": fields}
    response = requests.request(method, credentials.host + route, headers=headers, timeout=60, **given)
    return response.json() if response.ok else {"error": response.json()["error_code"]}


def plain(value, key=""):
    """Returns JSON in which ids are numbered as they first appear, and times that a clock gave are "now"."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if isinstance(value, pd.Timestamp):
        return plain(round(value.timestamp() * 1000))
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist(), key)
    if value is None or value is pd.NaT:
        return None
    if key in LOCATIONS:
        return "<location>"
    if isinstance(value, str):
        if key == "experiment_id":
            return alias("experiment", value)
        return RANDOM_ID.sub(lambda found: alias("id", found[0]), value)
    if isinstance(value, int | float):
        return "now" if STARTED < value < time.time() * 1000 + 1000 else value if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {plain(str(name)): plain(value[name], str(name)) for name in sorted(value, key=str)}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, set):
        return plain(sorted(value))
    if hasattr(value, "_properties"):
        return plain({name: getattr(value, name) for name in value._properties()})
    return plain(getattr(value, "value", None) or str(value))


def alias(kind, text):
    known = aliases.setdefault(kind, {})
    return known.setdefault(text, f"<{kind} {len(known) + 1}>")


def play(source, names):
    """Yields each expression's value, and each statement's error."""
    for statement in ast.parse(source).body:
        text = ast.unparse(statement)
        try:
            if isinstance(statement, ast.Expr):
                yield text, plain(eval(text, names))
            else:
                exec(text, names)
        except mlflow.MlflowException as error:
            traceback.print_exc()
            yield text, {"error": error.error_code}
        except Exception:
            yield text, {"crash": traceback.format_exc()}


def main():
    answers, sys.stdout = sys.stdout, sys.stderr
    names = {name: getattr(entities, name) for name in entities.__all__}
    names |= {"mlflow": mlflow, "client": mlflow.MlflowClient(), "rest": rest}
    for line in sys.stdin:
        request = json.loads(line)
        if request["forget_ids"]:
            aliases.clear()
        names |= request["values"]
        print(json.dumps(list(play(request["source"], names))), file=answers, flush=True)


if __name__ == "__main__":
    main()

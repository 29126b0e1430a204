"""After an upgrade of the Kubernetes client, run this file to write the table of a pod's fields anew."""

import json
import re
from pathlib import Path

from kubernetes.client import models

from polyaxon.formats.kubernetes import pod_fields

TABLE = Path(pod_fields.__file__).with_suffix(".json")
SIMPLE = {
    "str": "str",
    "int": "int",
    "bool": "bool",
    "datetime": "str",
    "Dict[str, str]": "map",
    "object": "int or str",
}


def test_the_table_has_the_fields_of_the_kubernetes_client():
    assert json.loads(TABLE.read_text()) == from_the_client()


def from_the_client():
    table = {}

    def add(kind):
        if item := re.fullmatch(r"List\[(.+)\]", kind):
            return f"[{add(item[1])}]"
        if kind in SIMPLE:
            return SIMPLE[kind]
        model, name = getattr(models, kind), kind.replace("V1", "")
        required = [field for field, info in model.model_fields.items() if info.is_required()]
        table[name] = {
            model.attribute_map[field]: add(written) + "!" * (field in required)
            for field, written in model.openapi_types.items()
        }
        return name

    add("V1PodSpec")
    return table


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in sorted(from_the_client().items()))
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")

"""The showcase's pipelines and its schedule."""

from tests.server.web.graphs import chain, fan, layers, pipeline_file
from tests.support.platform import polyaxonfile

PROJECT = "nightly"
RELEASE = """\
version: 1
kind: pipeline
name: release
params: {least: 0.9}
steps:
  prepare:
    cache: true
    run:
      cmd: python3 -c "from polyaxon import tracking; tracking.log_outputs(rows=1200, sets=['rings', 'moons', 'noise'])"
  search:
    kind: group
    hptuning:
      matrix: {lr: {values: [0.01, 0.1]}}
      grid_search: {metric: {name: accuracy, optimization: maximize}}
    params: {rows: "{{ steps.prepare.outputs.rows }}"}
    run:
      cmd: python3 -c "from polyaxon import tracking; tracking.log_metrics(accuracy=0.85 + {{ lr }})"
  evaluate:
    needs: [search]
    for_each: "{{ steps.prepare.outputs.sets }}"
    run:
      cmd: "test {{ item }} != noise || { echo 'ValueError: the set has no labels' >&2; exit 1; }"
  retrain:
    when: "{{ steps.search.outputs.accuracy < least }}"
    run: {cmd: echo retraining}
  export:
    needs: [search]
    steps:
      convert: {run: {cmd: echo converted}}
      verify: {needs: [convert], run: {cmd: echo verified}}
  publish:
    needs: [evaluate, export]
    run: {cmd: echo published}
  report:
    needs: [prepare, publish, retrain]
    trigger: all_done
    run: {cmd: echo reported}
"""


def fill_workflows(site):
    """Gives their ids, by what they show. The chain and the schedule go on."""
    client = site.client
    client.create_project(PROJECT, "What runs without anybody's watching")

    def submit(content):
        return client.submit(PROJECT, content)["id"]

    site.end_of(submit(RELEASE))  # for the next one to reuse
    ids = {
        "pipeline": submit(RELEASE),
        "fan": submit(pipeline_file(fan(100), {"shard-41": "exit 3"}, name="fan", concurrency=4)),
        "layers": submit(pipeline_file(layers(100), {"fit-4-2": "exit 3"}, name="layers", concurrency=4)),
    }
    for pk in ids.values():
        site.end_of(pk, timeout=600)
    ids["chain"] = submit(pipeline_file(chain(100), {"stage-20": "sleep 3600"}, name="chain"))
    timetable = {"every": "10s", "timezone": "Europe/Berlin"}
    ids["schedule"] = submit(polyaxonfile("sleep 25", name="refresh", schedule=timetable))
    site.until(ids["schedule"], lambda seen: seen["schedule"]["counts"].get("started", 0) > 1)
    return ids

import pytest

from polyaxon.agent.spool import BATCH_BYTES, Spool
from polyaxon.agent.startup.polyaxon_hooks.provenance import machine_line, record_machine, record_python

METRIC = '{"metrics":{"loss":1}}\n'


@pytest.mark.parametrize(
    ("logged", "has_none"),
    [
        ("", True),
        (METRIC, False),
        ('{"params":{"machine":1}}\n', False),
        (machine_line() + METRIC, False),
        (machine_line() * (BATCH_BYTES // 50) + METRIC, False),
    ],
    ids=["nothing", "a metric", "a param", "after the machine", "after a whole batch"],
)
def test_the_records_of_packages_and_machine_are_no_results_but_all_else_is(tmp_path, logged, has_none):
    record_machine(str(tmp_path))
    record_python(str(tmp_path))
    (tmp_path / "1-1").write_text(logged)

    assert Spool(tmp_path, print).has_no_results() == has_none

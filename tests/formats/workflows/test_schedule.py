from datetime import UTC, datetime

import pytest

from polyaxon.formats import reader
from polyaxon.spec.problems import Source
from tests.formats.samples import RUN, error, reading, source
from tests.formats.workflows.test_pipeline import KUBEFLOW

DUE_AT = datetime(2030, 6, 30, 23, 30, tzinfo=UTC)


def timetable(section):
    return reading(f"schedule: {section}\n{RUN}").operation.timetable


def test_times_are_in_the_schedules_zone_and_the_last_day_is_included():
    found = timetable("{cron: '@daily', timezone: europe/berlin, start: 2030-01-01, end: 2030-07-01, count: 3}")

    assert (found.start, found.end) == (
        datetime(2029, 12, 31, 23, tzinfo=UTC),
        datetime(2030, 7, 1, 21, 59, 59, tzinfo=UTC),
    )
    assert found.summary == (
        "cron 0 0 * * * in Europe/Berlin, from 2030-01-01 00:00 CET, until 2030-07-01 23:59:59 CEST, 3 times"
    )


def test_a_time_with_an_offset_keeps_it():
    assert timetable("{at: 2030-06-30T19:30-04:00, timezone: Asia/Tokyo}").at == DUE_AT


def test_a_firing_has_its_due_time_in_that_zone():
    schedule = reading("""
        schedule: {every: 1d, timezone: Europe/Berlin}
        params: {day: "{{ schedule.date }}"}
        run: {cmd: "train {{ day }} {{ schedule.due_at }} {{ schedule.number }}"}
    """).operation

    run = reader.instantiate_firing(schedule, DUE_AT, 4).operation

    assert (run.params, run.command) == ({"day": "2030-07-01"}, "train 2030-07-01 2030-07-01T01:30:00+02:00 4")


def test_the_due_time_reaches_steps_trials_and_given_params():
    schedule = reading(
        """
        schedule: {every: 1d}
        params: {day: none}
        steps:
          a: {run: {cmd: "a {{ schedule.date }}"}}
          b: {hptuning: {matrix: {x: {values: [1]}}}, run: {cmd: "b {{ day }} {{ schedule.number }}"}}
        """,
        "pipeline",
        day="{{ schedule.date }}",
    ).operation

    a, b = (step.child.operation for step in reader.instantiate_firing(schedule, DUE_AT, 2).operation.steps)

    assert (a.command, reader.instantiate(b.trial, {"x": 1}, {}).command) == ("a 2030-06-30", "b 2030-06-30 2")


def test_a_param_named_schedule_is_the_files_own():
    schedule = reading("schedule: {every: 1d}\nparams: {schedule: {warmup: 5}}\nrun: {cmd: 't {{ schedule.warmup }}'}")

    assert reader.instantiate_firing(schedule.operation, DUE_AT, 1).operation.command == "t 5"


def test_an_override_file_adds_a_schedule_to_any_dialect_or_takes_it_away():
    nightly = Source("nightly.yaml", "schedule: {cron: 0 2 * * *}")

    assert reader.read([Source("job.json", KUBEFLOW), nightly]).operation.child.operation.runtime == "pytorchjob"
    assert reader.read([source(RUN), nightly, Source("once.yaml", "schedule:")]).operation.type == "workload"


def test_given_variables_are_not_compiled_into_what_it_runs():
    schedule = reader.read([source("schedule: {every: 1h}\n" + RUN)], env={"TOKEN": "abc"}).operation

    assert "abc" not in schedule.child.model_dump_json()
    assert schedule.workload.environment.env == {"TOKEN": "abc"}


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("{cron: '0 2 * *'}", "schedule.cron: '0 2 * *' does not have five fields"),
        ("{cron: '61 2 * * *'}", "schedule.cron: '61 2 * * *' is not a cron expression: bad minute"),
        ("{cron: '0 0 30 2 *'}", "schedule.cron: '0 0 30 2 *' is not a cron expression: bad day-of-month"),
        (
            "{every: 1h, timezone: Berlin}",
            "schedule.timezone: 'Berlin' is not a time zone; did you mean Europe/Berlin?",
        ),
        ("{every: 1h, timezone: ../../etc/passwd}", "schedule.timezone: '../../etc/passwd' is not a time zone"),
        ("{every: 0}", "schedule.every: this is too short"),
        ("{at: tomorrow}", "schedule.at: 'tomorrow' is not a time"),
        ("{at: 9999-12-31}", "schedule.at: '9999-12-31' is not a time"),
        ("{every: 1h, cron: '@daily'}", "schedule: cron and every exclude each other"),
        ("{at: 2030-01-01, count: 2}", "schedule: at and count exclude each other"),
        ("{count: 2}", "schedule: this does not say when"),
        ("{every: 1h, start: 2030-01-02, end: 2030-01-01}", "schedule.end: this is before the start"),
        ("{every: 1h, timezon: UTC}", "schedule.timezon: unknown key; did you mean timezone?"),
        ("0 2 * * *", "schedule: '0 2 * * *' is not a map"),
    ],
)
def test_a_mistake_in_the_section_is_one_error_with_its_line(section, expected):
    assert error(f"schedule: {section}\n{RUN}").startswith(f"f.yaml:3: {expected}")


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("notebook", "", "f.yaml:3: schedule: a notebook runs until it is stopped"),
        ("job", "run: {cmd: 'x {{ schedule.dew }}'}", "f.yaml:4: run.cmd: the template cannot be rendered: 'dict"),
        ("schedule", RUN, "f.yaml:2: kind: write the kind that is to run"),
    ],
)
def test_a_mistake_in_what_it_runs_is_one_error_with_its_line(kind, body, expected):
    assert error(f"schedule: {{every: 1h}}\n{body}", kind).startswith(expected)

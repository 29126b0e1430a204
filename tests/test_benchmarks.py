"""No other test runs the benchmarks, so a name that moves in the package would break them unseen."""

import importlib

import pytest

from benchmarks.__main__ import NAMES


@pytest.mark.parametrize("name", NAMES)
def test_each_benchmark_can_be_loaded(name):
    assert callable(importlib.import_module(f"benchmarks.{name}").measure)

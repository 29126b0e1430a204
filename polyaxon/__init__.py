"""Runs and tracks distributed machine-learning experiments.

Of its Python names, only `__version__` and those in the `__all__` of `polyaxon.tracking` and `polyaxon.client` are
public. All else is internal, and may change in any release. See docs/reference/compatibility.md.
"""

__version__ = "0.1.0"

"""Reads arrays, tensors and nested lists of numbers, without importing any library."""

from __future__ import annotations

import array
import math
from itertools import chain
from typing import Any, NamedTuple

MAX_FLOAT = 1.7976931348623157e308


class Array(NamedTuple):
    shape: tuple[int, ...]
    values: Any
    """In row-major order: a flat NumPy array of floats, which is far quicker, or else a list."""
    dtype: str
    """NumPy's name for the numbers' original type. For a list it is `int` or `float`."""

    @property
    def is_whole(self) -> bool:
        return "int" in self.dtype or "bool" in self.dtype

    def finite(self) -> Any:
        """Returns a copy of the values without NaN and the infinities."""
        if isinstance(self.values, list):
            return list(filter(math.isfinite, self.values))
        return self.values[abs(self.values) <= MAX_FLOAT]

    def bounds(self) -> tuple[float, float]:
        """Returns the lowest and the highest finite value."""
        finite = self.finite()
        if not len(finite):
            return 0, 0
        return (min(finite), max(finite)) if isinstance(finite, list) else (float(finite.min()), float(finite.max()))

    def scaled(self, given: tuple[float, float], wanted: tuple[int, int], typecode: str) -> array.array[int]:
        """Maps one range of values to another of whole numbers. What lies outside is clipped, and NaN becomes 0."""
        (low, high), (bottom, top) = given, wanted
        factor = (top - bottom) / (high - low) if high != low else 1
        if isinstance(self.values, list):
            mapped = ((min(max(value, low), high) - low) * factor + bottom for value in self.values)
            return array.array(typecode, (0 if math.isnan(value) else round(value) for value in mapped))
        values = (self.values.clip(low, high) - low) * factor + bottom
        values[values != values] = 0
        return array.array(typecode, values.round().astype(typecode).tobytes())


def read(given: Any) -> Array:
    """Takes NumPy's, PyTorch's, TensorFlow's, JAX's and pandas' arrays, and lists. Raises TypeError or ValueError."""
    given = _on_the_host(given)
    if hasattr(given, "astype") and hasattr(given, "ravel"):
        if given.dtype.kind in "cSUMm":
            raise TypeError(f"its values are {given.dtype}, not real numbers")
        return Array(tuple(given.shape), given.astype("float64").ravel(), given.dtype.name)
    if hasattr(given, "tolist"):
        dtype = str(getattr(given, "dtype", "")).rpartition(".")[2]
        found = read(given.tolist())
        return found._replace(dtype=dtype or found.dtype)
    if isinstance(given, (int, float)):
        return Array((), [given], "float" if isinstance(given, float) else "int")
    if isinstance(given, (str, bytes, dict)) or not hasattr(given, "__iter__"):
        raise TypeError(f"this {type(given).__name__} is not an array of numbers")
    items = list(given)
    types = set(map(type, items))
    if types <= {int, float, bool}:
        return Array((len(items),), items, "float" if float in types else "int")
    rows = [read(item) for item in items]
    if len({row.shape for row in rows}) > 1:
        raise ValueError("its rows differ in length")
    dtypes = {row.dtype for row in rows}
    values = chain.from_iterable(row.values if isinstance(row.values, list) else row.values.tolist() for row in rows)
    return Array((len(rows), *rows[0].shape), list(values), dtypes.pop() if len(dtypes) == 1 else "float")


def is_pytorch(given: Any) -> bool:
    return hasattr(given, "detach") and hasattr(given, "cpu")


def _on_the_host(given: Any) -> Any:
    """Returns a tensor as a NumPy array where its library can make one."""
    if is_pytorch(given):
        given = given.detach().cpu()
        given = given.float() if given.is_floating_point() and given.element_size() < 4 else given
        try:
            return given.numpy()
        except RuntimeError:  # PyTorch works without NumPy
            return given
    if hasattr(given, "asnumpy"):  # MXNet
        return given.asnumpy()
    if hasattr(given, "__cuda_array_interface__") and hasattr(given, "get"):  # CuPy
        return given.get()
    return given.__array__() if hasattr(given, "__array__") else given

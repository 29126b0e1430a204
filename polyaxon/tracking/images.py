"""Turns what a script has for a picture into image files."""

from __future__ import annotations

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from . import arrays
from .arrays import Array
from .media_files import File, is_path, read

EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".svg")
PNG_START = b"\x89PNG\r\n\x1a\n"
SIGNATURES = {PNG_START: ".png", b"\xff\xd8\xff": ".jpg", b"GIF8": ".gif", b"RIFF": ".webp", b"BM": ".bmp"}
PNG_COLOR_TYPES = {1: 0, 3: 2, 4: 6}
"""By the number of channels: grey, RGB and RGBA."""
OVERSHOOT = 0.1
"""How far a model's output may leave its range and still be clipped to it."""


def encode(given: Any, value_range: tuple[float, float] | None, has_planes: bool = False) -> Iterator[File]:
    if isinstance(given, io.BytesIO):
        given = given.getvalue()
    if is_path(given):
        yield read(given, EXTENSIONS)
    elif isinstance(given, (bytes, bytearray)):
        yield File(_extension_of(bytes(given)), bytes(given))
    elif hasattr(given, "getbands"):  # Pillow's
        yield from _from_pillow(given, value_range)
    elif hasattr(given, "savefig") or hasattr(given, "get_figure"):  # a figure, pyplot or seaborn's grid; or axes
        content = io.BytesIO()
        figure = given if hasattr(given, "savefig") else given.get_figure()
        figure.savefig(content, format="png", bbox_inches="tight")
        yield File(".png", content.getvalue())
    elif hasattr(given, "to_plotly_json"):
        raise TypeError("a plotly figure goes to log_html")
    elif isinstance(given, (list, tuple)) and given and not _is_row(given[0]):
        for one in given:
            yield from encode(one, value_range, has_planes)
    else:
        yield from _from_array(arrays.read(given), value_range, prefers_planes=has_planes or arrays.is_pytorch(given))


def _extension_of(content: bytes) -> str:
    for start, extension in SIGNATURES.items():
        if content.startswith(start):
            return extension
    raise ValueError("these bytes are not a PNG, JPEG, GIF, WebP or BMP file")


def _is_row(item: Any) -> bool:
    """Says whether an item of a list is a part of one picture, and not a picture of its own."""
    return isinstance(item, (list, tuple, int, float)) or len(getattr(item, "shape", (0, 0))) < 2


def _from_pillow(image: Any, value_range: tuple[float, float] | None) -> Iterator[File]:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 8 bits
        values = list(memoryview(image.convert("F").tobytes()).cast("f"))
        yield from _from_array(Array((image.height, image.width), values, "float"), value_range)
        return
    content = io.BytesIO()
    (image if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA") else image.convert("RGB")).save(content, "PNG")
    yield File(".png", content.getvalue())


def _from_array(array: Array, value_range: tuple[float, float] | None, prefers_planes: bool = False) -> Iterator[File]:
    height, width, channels, has_planes = _layout(array.shape, prefers_planes)
    low, high = value_range or _range_of(array)
    if value_range and not low < high:
        raise ValueError("its value_range must be (lowest, highest)")
    samples, area = array.scaled((low, high), (0, 255), "B").tobytes(), height * width
    for start in range(0, len(samples), area * channels):
        picture = samples[start : start + area * channels]
        pixels = bytearray(picture)
        for channel in range(channels if has_planes else 0):
            pixels[channel::channels] = picture[channel * area : (channel + 1) * area]
        yield File(".png", _png(pixels, width, height, channels))


def _layout(shape: tuple[int, ...], prefers_planes: bool) -> tuple[int, int, int, bool]:
    """Returns a picture's height, width and channels, and whether the channels come first. The rest is a batch."""
    if len(shape) in (3, 4) and all(shape):
        first, middle, last = shape[-3:]
        if first in PNG_COLOR_TYPES and (prefers_planes or last not in PNG_COLOR_TYPES):
            return middle, last, first, True
        if last in PNG_COLOR_TYPES:
            return first, middle, last, False
    if len(shape) in (2, 3) and all(shape):
        return shape[-2], shape[-1], 1, False
    raise ValueError(f"its shape is {shape}, not HW, HWC or CHW with 1, 3 or 4 channels, or a batch of those")


def _range_of(array: Array) -> tuple[float, float]:
    """Returns the values of black and of white: the usual range that fits, or else the array's own."""
    if array.dtype == "uint8":
        return 0, 255
    low, high = array.bounds()
    if -OVERSHOOT * high <= low and high <= 1 + OVERSHOOT:
        return 0, 1
    if max(-low, high) <= 1 + OVERSHOOT:
        return -1, 1
    if -OVERSHOOT * high <= low and 32 < high <= 255 * (1 + OVERSHOOT):  # under 32, a mask or a heat map would be black
        return 0, 255
    return (low, high) if low < high else (0, 255)


def _png(pixels: bytearray, width: int, height: int, channels: int) -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    stride = width * channels
    rows = b"".join(b"\0" + pixels[start : start + stride] for start in range(0, len(pixels), stride))
    header = struct.pack(">IIBBBBB", width, height, 8, PNG_COLOR_TYPES[channels], 0, 0, 0)
    return PNG_START + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, 3)) + chunk(b"IEND", b"")

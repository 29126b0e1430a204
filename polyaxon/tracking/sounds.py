"""Turns what a script has for a sound into audio files."""

from __future__ import annotations

import array
import io
import struct
from collections.abc import Iterator, Mapping
from typing import Any

from . import arrays
from .arrays import Array
from .media_files import File, is_path, read
from .notices import warn_once

EXTENSIONS = (".wav", ".mp3", ".ogg", ".flac", ".m4a", ".opus")
SIGNATURES = {b"RIFF": ".wav", b"ID3": ".mp3", b"\xff": ".mp3", b"OggS": ".ogg", b"fLaC": ".flac"}
USUAL_RATE = 44_100
PCM = (-(2**15), 2**15 - 1)


def encode(given: Any, rate: Any) -> Iterator[File]:
    if isinstance(given, io.BytesIO):
        given = given.getvalue()
    if is_path(given):
        yield read(given, EXTENSIONS)
    elif isinstance(given, (bytes, bytearray)):
        yield File(_extension_of(bytes(given)), bytes(given))
    elif isinstance(given, Mapping) and "array" in given:  # a row of Hugging Face's datasets
        yield from encode(given["array"], rate or given.get("sampling_rate"))
    elif isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], int) != isinstance(given[1], int):
        samples, own_rate = given[::-1] if isinstance(given[0], int) else given  # as SciPy and torchaudio load it
        yield from encode(samples, rate or own_rate)
    elif isinstance(given, (list, tuple)) and given and (is_path(given[0]) or getattr(given[0], "shape", ())):
        for one in given:
            yield from encode(one, rate)
    else:
        yield from _from_array(arrays.read(given), rate)


def _extension_of(content: bytes) -> str:
    for start, extension in SIGNATURES.items():
        if content.startswith(start):
            return extension
    raise ValueError("these bytes are not a WAV, MP3, Ogg or FLAC file")


def _from_array(given: Array, rate: Any) -> Iterator[File]:
    frames, channels, has_planes = _layout(given.shape)
    if rate is None:
        warn_once(f"log_audio was given no sample_rate, so it takes {USUAL_RATE:,} Hz")
    elif not 1 <= rate < 2**24:
        raise ValueError(f"its sample_rate is {rate}, not a number of samples a second")
    samples = given.scaled(_range_of(given), PCM, "h")
    for start in range(0, len(samples), frames * channels):
        clip = samples[start : start + frames * channels]
        interleaved = array.array("h", clip)
        for channel in range(channels if has_planes else 0):
            interleaved[channel::channels] = clip[channel * frames : (channel + 1) * frames]
        yield File(".wav", _wav(interleaved.tobytes(), channels, int(rate or USUAL_RATE)))


def _wav(samples: bytes, channels: int, rate: int) -> bytes:
    """Writes the header itself, since a script beside a `wave.py` of its own would hide that module."""
    layout = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * channels * 2, channels * 2, 16)
    body = b"WAVEfmt " + layout + b"data" + struct.pack("<I", len(samples)) + samples
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _layout(shape: tuple[int, ...]) -> tuple[int, int, bool]:
    """Returns a clip's frames and channels, and whether the channels come first. The rest is a batch."""
    if len(shape) in (2, 3) and all(shape):
        first, last = shape[-2:]
        if first <= min(2, last):
            return last, first, True
        if last <= 8 and last < first:
            return first, last, False
    if len(shape) in (1, 2) and all(shape):
        return shape[-1], 1, False
    raise ValueError(f"its shape is {shape}, not (frames,), (frames, channels) or (channels, frames), or a batch")


def _range_of(given: Array) -> tuple[float, float]:
    """Returns the full scale. Floats that are too loud are turned down, since clipping would distort them."""
    if given.dtype == "uint8":
        return 0, 255
    low, high = given.bounds()
    if given.is_whole and PCM[0] <= low and high <= PCM[1]:
        return PCM
    peak = 2**31 if given.dtype == "int32" else max(1, -low, high)
    return -peak, peak

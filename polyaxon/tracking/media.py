"""The functions that log media by step. None of them raises."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from . import calls, histograms, images, media_files, records, sounds, tables
from .forms import also_bins_third, also_data_first
from .media_files import MAX_FILES_A_CALL, File
from .notices import warn_ignored, warn_once


@also_data_first("image", "step", "timestamp", "rescale", "dataformats", "ext")
def log_image(
    name: str,
    image: Any,
    step: Any = None,
    *,
    caption: Any = None,
    value_range: tuple[float, float] | None = None,
    dataformats: str = "",
    **rest: Any,
) -> None:
    """Logs a path, a Pillow image, a matplotlib figure, an array or a tensor; or a batch or a list of those.

    `value_range` gives the values of black and of white, which are otherwise told from the array.
    """
    warn_ignored("log_image", rest, "timestamp", "rescale", "ext")
    log_files(
        "image",
        name,
        image,
        step,
        lambda given: images.encode(given, value_range, dataformats.endswith("CHW")),
        caption,
    )


@also_data_first("audio", "sample_rate", "step", "timestamp", "content_type")
def log_audio(
    name: str, audio: Any, step: Any = None, *, sample_rate: int | None = None, caption: Any = None, **rest: Any
) -> None:
    """Logs a path, or an array or a tensor of samples; or a batch or a list of those."""
    warn_ignored("log_audio", rest, "timestamp", "content_type")
    log_files("audio", name, audio, step, lambda given: sounds.encode(given, sample_rate), caption)


def log_table(name: str, table: Any, step: Any = None, *, columns: Iterable[Any] | None = None) -> None:
    """Logs a DataFrame, a list of dicts or of rows, a dict of columns, an array, or the path of a CSV file."""
    log_files("table", name, table, step, lambda given: [tables.encode(given, columns)])


def log_dataframe(df: Any, name: str, content_type: Any = None, step: Any = None, timestamp: Any = None) -> None:
    log_table(name, df, step)


@also_bins_third
def log_histogram(
    name: str, values: Any, step: Any = None, *, bins: Any = 64, max_bins: int | None = None, timestamp: Any = None
) -> None:
    """Logs how the values of an array, a tensor or a list are spread. It also takes `numpy.histogram`'s result."""
    log_files("histogram", name, values, step, lambda given: [histograms.encode(given, bins, max_bins)])


def log_np_histogram(name: str, values: Any, counts: Any, step: Any = None, timestamp: Any = None) -> None:
    """Logs the two arrays that `numpy.histogram` returns, in either order. The edges are the longer."""
    log_files("histogram", name, None, step, lambda _: [histograms.encode(tuple(sorted((values, counts), key=len)), 0)])


def log_text(name: str, text: Any, step: Any = None, timestamp: Any = None) -> None:
    """Logs a text, a list of texts, a dict as JSON, or the content of the file that a `Path` names."""
    log_files("text", name, text, step, _texts)


def set_readme(readme: str, async_req: bool = True) -> None:
    log_text("readme", readme)


def log_html(name: str, html: Any, step: Any = None, timestamp: Any = None) -> None:
    """Logs markup, a plotly figure, anything else that a notebook shows as HTML, or the path of an HTML file."""
    log_files("html", name, html, step, _pages)


def log_files(
    kind: str, name: Any, given: Any, step: Any, encode: Callable[[Any], Iterable[File]], caption: Any = None
) -> None:
    if isinstance(given, str) and not isinstance(name, (str, int)):  # other trackers take the name second
        name, given = given, name
    name = records.as_text(name)
    try:
        outputs = calls.tracked_outputs()
        if not outputs:
            return
        folder = media_files.folder_of(outputs, kind, name)
        files = list(islice(encode(given), MAX_FILES_A_CALL + 1))
        if len(files) > MAX_FILES_A_CALL:
            warn_once(f"the {kind} {name[:60]!r} keeps the first {MAX_FILES_A_CALL} of each call")
        files = files[:MAX_FILES_A_CALL]
        media_files.write(folder, records.whole_step(step), files, _captions(caption, len(files)))
        calls.begin_by_use()
    except Exception as error:  # each library has its own
        why = records.as_text(error)[:300] or type(error).__name__
        warn_once(f"the {kind} {name[:60]!r} is left out: {why}", f"{kind} {name}")


def _captions(given: Any, count: int) -> list[str]:
    """Gives each file its own caption from a list, or all the same one."""
    given = records.plain(given)
    captions = given if isinstance(given, list) else [given] * count
    return ["" if caption is None else records.as_text(caption) for caption in captions]


def _texts(given: Any) -> list[File]:
    if isinstance(given, os.PathLike):
        return [File(".txt", Path(given).read_bytes())]
    if isinstance(given, (bytes, bytearray)):
        return [File(".txt", bytes(given))]
    given = records.plain(given)
    if isinstance(given, list) and given and all(isinstance(item, str) for item in given):
        texts = given
    else:
        texts = [given if isinstance(given, str) else json.dumps(given, indent=2, ensure_ascii=False)]
    return [File(".txt", text.encode(errors="replace")) for text in texts]


def _pages(given: Any) -> list[File]:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.endswith((".html", ".htm"))):
        return [media_files.read(given, (".html", ".htm"))]
    if hasattr(given, "to_plotly_json"):
        given = given.to_html(include_plotlyjs="cdn")  # the server puts its own copy in, which saves 5 MB a step
    elif hasattr(given, "_repr_html_"):
        given = given._repr_html_()
    if not isinstance(given, str):
        raise TypeError(f"this {type(given).__name__} is not HTML")
    return [File(".html", given.encode(errors="replace"))]

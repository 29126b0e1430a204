"""The functions that log videos, boxes, and Bokeh's and Altair's charts. Each becomes a page, and none raises."""

from __future__ import annotations

import json
from importlib import import_module
from pathlib import Path
from typing import Any

from . import arrays, calls, images, media, media_files
from .media_files import File
from .notices import warn_once

VIDEO_TYPES = {".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/mp4", ".webm": "video/webm"}
MAX_VIDEO_BYTES = 30 * 2**20
"""What fits, as text, into the largest page that the server shows."""
START = '<!doctype html><body style="margin: 0">'
FILLS = 'style="display: block; width: 100vw; height: 100vh; object-fit: contain"'
FLIP_BOOK = """<img alt="" {}><script>
const shots = {}; let at = 0;
const show = () => document.images[0].src = shots[at++ % shots.length];
show(); setInterval(show, {})
</script>"""


def log_video(
    data: Any,
    name: str | None = None,
    fps: float = 4,
    step: Any = None,
    timestamp: Any = None,
    content_type: Any = None,
) -> None:
    """Logs the path of a video, an array of frames, or a batch of such arrays."""
    path = Path(data) if media_files.is_path(data) else None
    name = name or (path.stem if path else "video")
    if path is None:
        media.log_files("html", name, None, step, lambda _: _clips(data, fps))
    elif path.suffix.lower() == ".gif":
        media.log_image(name, path, step)
    elif path.suffix.lower() in VIDEO_TYPES and not (path.is_file() and path.stat().st_size > MAX_VIDEO_BYTES):
        media.log_files("html", name, path, step, _player)
    else:
        warn_once(f"the video {name!r} is no MP4, WebM or GIF of up to 30 MiB, so it is only copied to the outputs")
        calls.log_artifact(path, step=step)


def log_image_with_boxes(
    tensor_image: Any,
    tensor_boxes: Any,
    name: str | None = None,
    step: Any = None,
    timestamp: Any = None,
    rescale: Any = 1,
    dataformats: str = "CHW",
) -> None:
    """Logs an array as a picture, with a box for each row of `(left, top, right, bottom)`."""
    media.log_files("html", name or "figure", None, step, lambda _: [_boxed(tensor_image, tensor_boxes, dataformats)])


def log_bokeh_chart(name: str, figure: Any, step: Any = None, timestamp: Any = None) -> None:
    def encode(given: Any) -> list[File]:
        page = import_module("bokeh.embed").file_html(given, import_module("bokeh.resources").INLINE)
        return [File(".html", page.encode())]

    media.log_files("html", name, figure, step, encode)


def log_altair_chart(name: str, figure: Any, step: Any = None, timestamp: Any = None) -> None:
    """Logs an Altair chart. A page may fetch no script, and only vl-convert can put Vega into it."""
    try:
        import_module("vl_convert")
    except ImportError:
        warn_once("an Altair chart is drawn only with `pip install vl-convert-python`, so its JSON is kept as a text")
        media.log_files("text", name, figure, step, lambda given: [File(".txt", given.to_json().encode())])
    else:
        media.log_files("html", name, figure, step, lambda given: [File(".html", given.to_html(inline=True).encode())])


def _page(body: str) -> File:
    return File(".html", (START + body).encode())


def _address(content: bytes, media_type: str = "image/png") -> str:
    from base64 import b64encode  # seldom needed

    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _player(path: Path) -> list[File]:
    address = _address(path.read_bytes(), VIDEO_TYPES[path.suffix.lower()])
    return [_page(f'<video controls {FILLS} src="{address}"></video>')]


def _clips(given: Any, fps: float) -> list[File]:
    pages = []
    for clip in given if len(getattr(given, "shape", ())) == 5 else [given]:
        frames = [_address(frame.content) for frame in images.encode(clip, None, has_planes=True)]
        pages.append(_page(FLIP_BOOK.format(FILLS, json.dumps(frames), 1000 / float(fps))))
    return pages


def _boxed(image: Any, boxes: Any, dataformats: str) -> File:
    png = next(images.encode(image, None, dataformats == "CHW"))
    if not png.content.startswith(images.PNG_START):
        raise TypeError("boxes are drawn on an array or a PNG")
    width, height = (int.from_bytes(png.content[at : at + 4], "big") for at in (16, 20))
    numbers = list(map(float, arrays.read(boxes).values)) if len(boxes) else []
    if len(numbers) % 4:
        raise ValueError("each box needs four numbers")
    outlines = "".join(
        '<path d="M{0} {1}H{2}V{3}H{0}Z" vector-effect="non-scaling-stroke"/>'.format(*numbers[at : at + 4])
        for at in range(0, len(numbers), 4)
    )
    return _page(
        f'<svg viewBox="0 0 {width} {height}" {FILLS} fill="none" stroke="red" stroke-width="2">'
        f'<image href="{_address(png.content)}"/>{outlines}</svg>'
    )

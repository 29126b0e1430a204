"""Reads back the files that media is logged as."""

import struct
import zlib


def pixels(png):
    """The rows of a PNG without filters, each a list of pixels: numbers if grey, and else tuples."""
    assert png.startswith(b"\x89PNG\r\n\x1a\n")
    chunks, at = {}, 8
    while at < len(png):
        (size,), kind = struct.unpack_from(">I", png, at), png[at + 4 : at + 8]
        chunks[kind] = png[at + 8 : at + 8 + size]
        assert struct.unpack_from(">I", png, at + 8 + size) == (zlib.crc32(kind + chunks[kind]),)
        at += size + 12
    width, height, _, color = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    channels, data = {0: 1, 2: 3, 6: 4}[color], zlib.decompress(chunks[b"IDAT"])
    stride = width * channels + 1
    assert len(data) == stride * height
    rows = [data[start + 1 : start + stride] for start in range(0, len(data), stride)]
    return [list(row) if channels == 1 else list(zip(*[iter(row)] * channels, strict=True)) for row in rows]

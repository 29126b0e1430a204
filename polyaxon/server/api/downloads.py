"""Streams responses that are too large to hold in memory."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import IO, Any

from django.db import connection
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request
from rest_framework.views import APIView

from polyaxon.agent.files import archive

INERT = "sandbox; default-src 'none'"
"""The Content-Security-Policy of downloads, so that what a job wrote cannot run as a page of ours."""


class DownloadView(APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Ignores `Accept`: only errors are rendered, and always as JSON."""
        return super().perform_content_negotiation(request, force=True)


def download(blocks: Iterator[bytes], content_type: str, name: str, *, inline: bool = False) -> StreamingHttpResponse:
    async def one_by_one() -> AsyncIterator[bytes]:
        # Under ASGI, Django reads a synchronous iterator to its end before it sends anything.
        while (block := await asyncio.to_thread(next, blocks, None)) is not None:
            yield block

    release_connection()
    name = "".join(character if character.isprintable() else "_" for character in name)
    headers = {"Content-Disposition": content_disposition_header(not inline, name), "Content-Security-Policy": INERT}
    return StreamingHttpResponse(one_by_one(), content_type=content_type, headers=headers)


def release_connection() -> None:
    """Gives the database's connection back before slow work on files, or a few requests would hold the whole pool."""
    if not connection.in_atomic_block:
        connection.close()


def download_file(
    content: IO[bytes], size: int, content_type: str, name: str, *, inline: bool = False
) -> StreamingHttpResponse:
    def blocks() -> Iterator[bytes]:
        with content:
            yield from archive.blocks(content, size, "the file")

    response = download(blocks(), content_type, name, inline=inline)
    response["Content-Length"] = size
    return response

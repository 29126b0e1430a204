"""Serves and receives outputs and code snapshots, for users and for pods."""

import contextlib
import io
import mimetypes
import posixpath
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any
from urllib.parse import quote, unquote

from django.http import Http404, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from polyaxon.agent.files import archive
from polyaxon.agent.files.folder import BLOCK, Entry
from polyaxon.agent.files.store import Store
from polyaxon.agent.outputs.gang_removals import MAX_REMOVALS
from polyaxon.server.api import inputs
from polyaxon.server.api.access import OpenToJobs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import DownloadView, download, download_file
from polyaxon.server.api.serializers import SnapshotSerializer
from polyaxon.server.artifacts import saving, snapshots
from polyaxon.server.artifacts.outputs import require_outputs, unexpired_store
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.dependencies import readable_by
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Role

PAGE = 1000
PREVIEW_BYTES = 64 * 1024
SHOWN_INLINE = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".bmp": "image/bmp",
    ".wav": "audio/wav",
    ".mp3": "audio/mpeg",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
}
"""The types that can hold no script, by extension."""
FILE_TYPES = ("application/octet-stream", *dict.fromkeys(SHOWN_INLINE.values()))
BYTE_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{0,18})")


class FolderQuery(inputs.Strict):
    path = inputs.text(default="", help_text="Only this folder, or this file.")


class ListQuery(FolderQuery):
    limit = serializers.IntegerField(min_value=1, max_value=PAGE, default=PAGE)
    cursor = inputs.text(default="")


class PathQuery(inputs.Strict):
    path = serializers.CharField(trim_whitespace=False)


class FileQuery(PathQuery):
    offset = serializers.IntegerField(min_value=0, max_value=2**62, default=0, help_text="Leave out so many bytes.")
    version = inputs.text(default="", help_text="Not read. A page changes it, so that a rewritten picture is fetched.")


class SaveQuery(inputs.Strict):
    job = serializers.CharField()


class OutputSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    size = serializers.IntegerField()
    modified_at = serializers.DateTimeField()
    link = serializers.CharField(allow_null=True, help_text="For a symbolic link, where it leads. Its size is 0.")


class OutputPageSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = OutputSerializer(many=True)


class PreviewSerializer(OutputSerializer):
    content_type = serializers.CharField()
    text = serializers.CharField(allow_null=True, allow_blank=True, help_text="Its start; null if it is not text.")
    truncated = serializers.BooleanField()


class OutputsView(OpenToJobs, DownloadView):
    def store(self, pk: int) -> Store:
        return unexpired_store(self.readable(pk))

    def readable(self, pk: int) -> Experiment:
        """Returns the experiment. A job may read the outputs of its own, and of those that its file names."""
        if not isinstance(self.request.auth, Experiment):
            return find_experiment(user_of(self.request), pk)
        if experiment := readable_by(self.request.auth).filter(pk=pk).first():
            return experiment
        raise Http404(f"There is no experiment {pk}.")


class Outputs(OutputsView):
    @extend_schema(parameters=[ListQuery], responses={200: OutputPageSerializer})
    def get(self, request: Request, pk: int) -> Response:
        """Lists the output files at any depth, in order of path."""
        store, query = self.store(pk), inputs.validated(ListQuery, request.query_params)
        after = unquote(query["cursor"], errors="surrogateescape")
        found = list(islice(_entries(store, query["path"], after), query["limit"] + 1))
        page, next_page = found[: query["limit"]], None
        if len(found) > len(page):
            cursor = quote(page[-1].path, errors="surrogateescape")
            next_page = replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response({"next": next_page, "results": [_described(with_link(store, entry)) for entry in page]})

    @extend_schema(parameters=[SaveQuery], request={"application/x-tar": OpenApiTypes.BINARY}, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Saves files. Only the experiment's own jobs may, or for an external run the project's members."""
        require_outputs(self.readable(pk))
        writer = self.experiment(pk, Role.MEMBER)
        if writer.pk != pk or (writer is not request.auth and writer.traits.is_managed):
            raise PermissionDenied("Only an experiment's own jobs write its outputs.")
        job = inputs.validated(SaveQuery, request.query_params)["job"]
        saving.receive(writer, job, request._request)  # type: ignore[arg-type]  # DRF's needs a length
        return Response(status=status.HTTP_204_NO_CONTENT)


class OutputFile(OutputsView):
    @extend_schema(parameters=[FileQuery], responses={(code, *FILE_TYPES): OpenApiTypes.BINARY for code in (200, 206)})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads one output file. A `Range` header with a first byte, as players send to seek, is honoured."""
        store, query = self.store(pk), inputs.validated(FileQuery, request.query_params)
        entry, content = open_output(store, query["path"], query["offset"])
        size, inline = max(0, entry.size - query["offset"]), inline_type(entry.path)
        if part := _asked_range(request, size):
            content.close()
            content = open_output(store, query["path"], query["offset"] + part.start)[1]
        kind, name = inline or "application/octet-stream", posixpath.basename(entry.path)
        response = download_file(content, len(part) if part else size, kind, name, inline=bool(inline))
        response["Accept-Ranges"] = "bytes"
        if part:
            response.status_code = status.HTTP_206_PARTIAL_CONTENT
            response["Content-Range"] = f"bytes {part[0]}-{part[-1]}/{size}"
        return response


class OutputPreview(OutputsView):
    @extend_schema(parameters=[PathQuery], responses={200: PreviewSerializer})
    def get(self, request: Request, pk: int) -> Response:
        """Describes a file, and gives its first 64 KiB if it is text."""
        store, query = self.store(pk), inputs.validated(PathQuery, request.query_params)
        entry, content = open_output(store, query["path"])
        with content:
            start = content.read(PREVIEW_BYTES)
        text = None if b"\0" in start else start.decode(errors="replace")
        facts = {"content_type": _content_type(entry), "text": text, "truncated": entry.size > PREVIEW_BYTES}
        return Response(_described(entry) | facts)


class OutputArchive(OutputsView):
    @extend_schema(parameters=[FolderQuery], responses={(200, "application/x-tar"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads the outputs as a tar archive, with their modes and times."""
        store, query = self.store(pk), inputs.validated(FolderQuery, request.query_params)
        paths = (entry.path for entry in _entries(store, query["path"]))
        blocks = _joined(archive.pack(store, paths, followed=query["path"]))
        return download(blocks, "application/x-tar", f"experiment-{pk}-outputs.tar")


def with_link(store: Store, entry: Entry) -> Entry:
    """Returns the entry with its link's target. A bucket lists a link as an empty file, so each is looked up."""
    if not entry.size:
        with contextlib.suppress(FileNotFoundError):
            return entry._replace(link=store.entry(entry.path).link)
    return entry


def inline_type(path: str) -> str | None:
    return SHOWN_INLINE.get(posixpath.splitext(path)[1].lower())


def readable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")


class MarkQuery(inputs.Strict):
    job = serializers.CharField()
    all = serializers.BooleanField(default=False, help_text="Answer with the marks of all replicas.")


class SavingMark(inputs.Strict):
    saved_until = serializers.FloatField()
    removed_at = serializers.FloatField()
    has_ended = serializers.BooleanField()
    removals = serializers.ListField(child=serializers.JSONField(), max_length=MAX_REMOVALS)


class SavingMarks(OpenToJobs):
    @extend_schema(exclude=True)
    def post(self, request: Request, pk: int) -> Response:
        """Records how far a replica has saved its outputs, for the others. See `agent.outputs.gang_removals`."""
        own = self.experiment(pk)
        if own is not request.auth or own.pk != pk:
            raise PermissionDenied("Only an experiment's own jobs write its outputs.")
        query = inputs.validated(MarkQuery, request.query_params)
        saving.store_mark(own, query["job"], inputs.validated(SavingMark, request.data))
        return Response(saving.marks_of(own) if query["all"] else {})


class Code(APIView):
    @extend_schema(responses={200: SnapshotSerializer})
    def get(self, request: Request, digest: str) -> Response:
        """Says whether you have uploaded this snapshot already."""
        if snapshot := snapshots.offer(user_of(request), digest):
            return Response(SnapshotSerializer(snapshot).data)
        raise Http404("There is no such snapshot.")

    @extend_schema(request={"application/gzip": OpenApiTypes.BINARY}, responses={201: SnapshotSerializer})
    def put(self, request: Request, digest: str) -> Response:
        """Uploads a .tar.gz archive under its SHA-256."""
        snapshot = snapshots.receive(user_of(request), digest, request.stream or io.BytesIO())
        return Response(SnapshotSerializer(snapshot).data, status.HTTP_201_CREATED)


class ExperimentCode(OpenToJobs, DownloadView):
    @extend_schema(responses={(200, "application/gzip"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads the code that the experiment runs. Its own jobs may ask too."""
        experiment = self.experiment(pk)
        if experiment.pk != pk or not (code := experiment.code):
            raise Http404(f"There is no code for experiment {pk}.")
        return download_file(code.open(), code.size, "application/gzip", f"experiment-{pk}.tar.gz")


def _entries(store: Store, path: str, after: str = "") -> Iterator[Entry]:
    return (entry for entry in _under(store, path, after) if entry.link is None or _stays_inside(store, entry))


def _stays_inside(store: Store, link: Entry) -> bool:
    try:
        return not store.entry(link.path).leads_out
    except FileNotFoundError:
        return False


def _under(store: Store, path: str, after: str) -> Iterator[Entry]:
    """Lists the files at or below a path. Unreachable storage fails here, before a streamed response begins."""
    if not (path := path.rstrip("/")):
        found = store.entries(after)
        return chain(list(islice(found, 1)), found)
    try:
        if not next(store.below(path).entries(), None):
            return iter([store.entry(path)])
    except FileNotFoundError:
        raise Http404(f"There is no output {path!r}.") from None
    found = store.below(path).entries(after.removeprefix(f"{path}/"))
    return (entry._replace(path=f"{path}/{entry.path}") for entry in found)


def open_output(store: Store, path: str, offset: int = 0) -> tuple[Entry, Any]:
    try:
        return store.open(path, offset)
    except FileNotFoundError:
        raise Http404(f"There is no file {path!r} in the outputs.") from None


def _asked_range(request: Request, size: int) -> range | None:
    """Returns the bytes that a Range header asks for. For any other form, HTTP allows sending the whole file."""
    asked = BYTE_RANGE.fullmatch(request.headers.get("Range", ""))
    if not asked or "If-Range" in request.headers:
        return None
    return range(int(asked[1]), min(int(asked[2] or size) + 1, size))


def _described(entry: Entry) -> dict[str, Any]:
    return {
        "path": readable(entry.path),
        "link": entry.link and readable(entry.link),
        "size": entry.size,
        "modified_at": datetime.fromtimestamp(min(max(entry.modified, 0), 2**37), UTC),
    }


def _content_type(entry: Entry) -> str:
    return mimetypes.guess_type(entry.path)[0] or "application/octet-stream"


def _joined(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Joins small pieces into blocks, since each piece that is sent costs a change of thread."""
    block = bytearray()
    for piece in pieces:
        block += piece
        if len(block) >= BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)

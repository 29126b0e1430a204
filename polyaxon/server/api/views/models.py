"""The model registry. A job's token reads the models of the job's project."""

import posixpath
from typing import Any, cast

from django.db.models import QuerySet
from django.http import Http404, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, status
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from polyaxon.agent.files import archive
from polyaxon.agent.files.store import Store
from polyaxon.server.api import inputs
from polyaxon.server.api import model_serializers as shapes
from polyaxon.server.api.access import OpenToJobs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import DownloadView, download, download_file
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import find_project
from polyaxon.server.registry import files, lineage, listing, registering, versions
from polyaxon.server.registry.access import Scope, find_version
from polyaxon.server.registry.editing import edit_model, edit_version
from polyaxon.server.registry.models import LoggedModel, ModelVersion, RegisteredModel, Registration
from polyaxon.server.registry.registering import Source

TAR = {(200, "application/x-tar"): OpenApiTypes.BINARY}


class RegistryView(OpenToJobs):
    @property
    def scope(self) -> Scope:
        job = self.request.auth
        return Scope(job.user, job) if isinstance(job, Experiment) else Scope(user_of(self.request))

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        is_a_change = request.method not in SAFE_METHODS and request.method in self.allowed_methods
        if is_a_change and isinstance(request.auth, Experiment):
            raise PermissionDenied("A job registers models with tracking.log_model, or with MLflow's client.")

    def model(self, pk: int) -> RegisteredModel:
        if model := listing.models(self.scope.models).filter(pk=pk).first():
            return model
        raise Http404(f"There is no model with the id {pk}.")

    def version(self, pk: int) -> ModelVersion:
        if version := listing.versions(self.scope.versions).filter(pk=pk).first():
            return version
        raise Http404(f"There is no model version with the id {pk}.")

    def whole(self, version: ModelVersion) -> Any:
        return shapes.VersionSerializer(version, context={"scope": self.scope}).data


class Models(RegistryView, generics.ListAPIView[RegisteredModel]):
    queryset = RegisteredModel.objects.none()
    serializer_class = shapes.RegisteredModelSerializer

    @extend_schema(parameters=[shapes.ModelsQuery])
    def get(self, request: Request) -> Response:
        """Lists the registered models of your projects, newest first."""
        return self.list(request)

    def get_queryset(self) -> QuerySet[RegisteredModel]:
        query, found = inputs.validated(shapes.ModelsQuery, self.request.query_params), self.scope.models
        if "project" in query:
            found = found.filter(project=find_project(self.scope.user, query["project"]))
        if "name" in query:
            found = found.filter(pk=self.scope.find_model(query["name"], query.get("project", "")).pk)
        return listing.models(found)


class OneModel(RegistryView):
    @extend_schema(responses=shapes.RegisteredModelSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Describes a registered model."""
        return Response(shapes.RegisteredModelSerializer(self.model(pk)).data)

    @extend_schema(request=shapes.ModelChanges, responses=shapes.RegisteredModelSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Changes a model's name, description or tags."""
        edit_model(user_of(request), self.model(pk), **inputs.validated(shapes.ModelChanges, request.data))
        return self.get(request, pk)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Deletes a model with all its versions and their files."""
        versions.delete_model(user_of(request), self.model(pk))
        return Response(status=status.HTTP_204_NO_CONTENT)


class Resolve(RegistryView):
    @extend_schema(parameters=[shapes.Reference], responses={200: shapes.VersionSerializer, 202: None})
    def get(self, request: Request) -> Response:
        """Finds a version by its model's name and its number or alias. 202: the call `after` is not stored yet."""
        query = inputs.validated(shapes.Reference, request.query_params)
        if query["after"]:
            call = Registration.objects.filter(run__in=self.scope.runs, key=query["after"]).first()
            if not call or call.is_pending:
                return Response(status=status.HTTP_202_ACCEPTED)
            if call.error:
                raise Conflict(call.error)
            query["project"] = query["project"] or call.run.project.name
        model = self.scope.find_model(query["name"], query["project"])
        return Response(self.whole(find_version(model, query["version"])))


class Versions(RegistryView, generics.ListAPIView[ModelVersion]):
    queryset = ModelVersion.objects.none()
    serializer_class = shapes.VersionSummarySerializer

    @extend_schema(parameters=[shapes.VersionsQuery])
    def get(self, request: Request) -> Response:
        """Lists the versions of a model or of a run, newest first."""
        return self.list(request)

    def get_queryset(self) -> QuerySet[ModelVersion]:
        query, found = inputs.validated(shapes.VersionsQuery, self.request.query_params), self.scope.versions
        if "model" in query:
            found = found.filter(model=self.model(query["model"]))
        if "experiment" in query:
            found = found.filter(listing.made_by(_run(self.scope, query["experiment"])))
        return listing.versions(found).defer("lineage")

    @extend_schema(request=shapes.NewVersion, responses={201: shapes.VersionSerializer})
    def post(self, request: Request) -> Response:
        """Registers a copy of a run's files as the next version of a model."""
        user, given = user_of(request), inputs.validated(shapes.NewVersion, request.data)
        if "experiment" in given:
            source = Source.in_run(find_experiment(user, given["experiment"]), given["path"])
        else:
            logged = self.scope.find_logged_model(given["logged_model"])
            source = Source(logged.run, logged, given["path"].strip("/"))
        project = find_project(user, given["project"]) if "project" in given else source.project
        assert project
        described = {"description": given["description"], "version_tags": given["tags"]}
        version = registering.register(
            user, project, given["name"], source, aliases=given.get("aliases", ()), **described
        )
        return Response(self.whole(version), status.HTTP_201_CREATED)


class OneVersion(RegistryView):
    @extend_schema(responses=shapes.VersionSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Describes a version, with its files and the run, code and data that it came from."""
        return Response(self.whole(self.version(pk)))

    @extend_schema(request=shapes.VersionChanges, responses=shapes.VersionSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Changes a version's description, tags, aliases or stage. Its files never change."""
        edit_version(user_of(request), self.version(pk), **inputs.validated(shapes.VersionChanges, request.data))
        return self.get(request, pk)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Deletes a version with its aliases and its files."""
        versions.delete_version(user_of(request), self.version(pk))
        return Response(status=status.HTTP_204_NO_CONTENT)


class VersionFile(RegistryView, DownloadView):
    @extend_schema(parameters=[shapes.FileQuery], responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads one file of a version."""
        return send_file(self.version(pk), inputs.validated(shapes.FileQuery, request.query_params)["path"])


class VersionArchive(RegistryView, DownloadView):
    @extend_schema(responses=TAR)
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads a version's files as a tar archive."""
        if (version := self.version(pk)).location:
            raise Conflict(f"The files of {version} are not on this server, but at {version.location}.")
        return _send_archive(version, f"{version.model}-{version.number}.tar")


class VersionCode(RegistryView, DownloadView):
    @extend_schema(responses={(200, "application/gzip"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads the code that made a version, also after its run has been deleted."""
        version = self.version(pk)
        if not (self.scope.sees_lineage(version) and (code := lineage.code_of(version))):
            raise Http404(f"There is no code for {version}.")
        return download_file(code.open(), code.size, "application/gzip", f"{version.model}-{version.number}.tar.gz")


class LoggedModels(RegistryView):
    @extend_schema(parameters=[shapes.LoggedQuery], responses=shapes.LoggedModelsSerializer)
    def get(self, request: Request) -> Response:
        """Lists the models that a run has logged with MLflow's `log_model`, oldest first."""
        run = _run(self.scope, inputs.validated(shapes.LoggedQuery, request.query_params)["experiment"])
        found = listing.logged_models(self.scope.logged_models.filter(listing.made_by(run)))
        return Response(shapes.LoggedModelsSerializer({"results": found.order_by("created_at")}).data)


class LoggedArchive(RegistryView, DownloadView):
    @extend_schema(responses=TAR)
    def get(self, request: Request, model_id: str) -> StreamingHttpResponse:
        """Downloads a logged model's files as a tar archive."""
        registering.require_files(model := self.scope.find_logged_model(model_id))
        return _send_archive(model, f"{model.name}.tar")


def send_file(owner: LoggedModel | ModelVersion, path: str) -> StreamingHttpResponse:
    try:
        entry, content = files.Reader.of(owner, path).open(path)
    except FileNotFoundError:
        raise Http404(f"The model {owner} has no file {path[:200]!a}.") from None
    return download_file(content, entry.size, "application/octet-stream", posixpath.basename(path))


def _send_archive(owner: LoggedModel | ModelVersion, name: str) -> StreamingHttpResponse:
    reader = files.Reader.of(owner)
    return download(archive.pack(cast(Store, reader), reader.files), "application/x-tar", name)


def _run(scope: Scope, pk: int) -> int:
    if not scope.runs.filter(pk=pk).exists():
        raise Http404(f"There is no experiment {pk}.")
    return pk

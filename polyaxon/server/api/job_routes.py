from rest_framework.views import APIView

from polyaxon.server.api.authentication import BrowserSession, HasToken, JobToken, UserToken


class OpenToJobs(APIView):
    """A route that jobs call as well as users. For a job, `request.auth` is its experiment."""

    authentication_classes = [JobToken, UserToken, BrowserSession]
    permission_classes = [HasToken]

from django.urls import path

from polyaxon.server.web.views.signing_in.pages import SignIn, SignOut

urlpatterns = [path("login/", SignIn.as_view()), path("logout/", SignOut.as_view())]

from django.urls import path, re_path

from polyaxon.server.web.views.workspace import account, cluster, editor, notebooks, project_settings

urlpatterns = [
    path("cluster/", cluster.Cluster.as_view()),
    path("new/", editor.Editor.as_view()),
    path("notebooks/", notebooks.Notebooks.as_view()),
    path("account/", account.Account.as_view()),
    re_path(r"^projects/(?P<name>[^/\x00]+)/settings/$", project_settings.ProjectSettings.as_view()),
]

from django.urls import path, re_path

from polyaxon.server.api.urls import PROJECT
from polyaxon.server.core.ids import ID
from polyaxon.server.transfer.importing.views import BATCHED, SINGLE, Files, Records
from polyaxon.server.transfer.views import Moves

urlpatterns = [
    path("experiments/move/", Moves.as_view()),
    re_path(rf"{PROJECT}/import/(?P<kind>{'|'.join([*BATCHED, *SINGLE])})/$", Records.as_view()),
    re_path(rf"{PROJECT}/import/files/(?P<model>m-[0-9a-f]{{32}}|{ID})/$", Files.as_view()),
]

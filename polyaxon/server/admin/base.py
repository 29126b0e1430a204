"""The admin's base classes and forms. Rights come from `is_staff` and project roles, not Django's permissions."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.actions import delete_selected
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from rest_framework.exceptions import ValidationError

from polyaxon.server.accounts.models import User
from polyaxon.server.api import inputs
from polyaxon.server.core.errors import Refused
from polyaxon.spec.problems import InvalidSpec

if TYPE_CHECKING:  # they take no parameters at run time
    ModelAdmin = admin.ModelAdmin[Any]
    TabularInline = admin.TabularInline[Any, Any]
else:
    ModelAdmin, TabularInline = admin.ModelAdmin, admin.TabularInline

REFUSALS = (Refused, PermissionDenied, Http404, InvalidSpec, ConnectionError)
if TYPE_CHECKING:  # it takes no parameters at run time
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm


def actor(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def checked(serializer: type[inputs.Strict], **data: Any) -> dict[str, Any]:
    """Validates form values with one of the API's serializers, and returns them cleaned."""
    try:
        return inputs.validated(serializer, data)
    except ValidationError as error:
        raise forms.ValidationError(_sentences(error.detail)) from None


class WordSetField(forms.CharField):
    """A set of words, typed as text. Concurrent edits of it are merged, so they never conflict."""

    @staticmethod
    def words(text: str | None) -> list[str]:
        return (text or "").replace(",", " ").split()


class EditForm(ModelForm):
    """A form that carries the values it was opened with, so that `changed_data` is what the user edited."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.data: QueryDict = self.data.copy()  # `clean` writes to it
        for name, field in self.fields.items():
            is_carried = self.add_initial_prefix(name) in self.data
            field.show_hidden_initial = is_carried if self.is_bound else bool(self.instance.pk)

    def clean(self) -> None:
        """Refuses, once, an edit of a field that somebody else has changed too."""
        super().clean()
        for name in self.changed_data:
            bound, field = self[name], self.fields[name]
            if isinstance(field, WordSetField) or not field.show_hidden_initial or name in self.errors:
                continue
            stored = self._stored(name)
            if stored.splitlines() != self._shown(name).splitlines() and field.has_changed(bound.initial, bound.data):
                self.data[bound.html_initial_name] = stored
                now = f"“{stored}”" if stored else "nothing"
                self.add_error(name, f"Somebody changed this to {now} meanwhile. Save again to replace that.")

    def edits(self) -> dict[str, Any]:
        """Returns the edited fields' values, or all of a new row. A `WordSetField` gives added and removed words."""
        edits = {}
        for name, value in self.cleaned_data.items():
            if self.instance.pk and name not in self.changed_data:
                continue
            if isinstance(self.fields[name], WordSetField):
                before, after = set(WordSetField.words(self._shown(name))), set(WordSetField.words(self[name].data))
                value = sorted(after - before), sorted(before - after)
            edits[name] = value
        return edits

    def _shown(self, name: str) -> str:
        return str(self.data.get(self[name].html_initial_name, self._stored(name)))

    def _stored(self, name: str) -> str:
        value = self.fields[name].prepare_value(self[name].initial)
        return "" if value is None else str(value)


class ReadOnlyMixin:
    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_staff

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnlyInline(ReadOnlyMixin, TabularInline):
    extra = 0


class BaseAdmin(ReadOnlyMixin, ModelAdmin):
    """A read-only admin page. Define `apply` to let it change rows, and `remove` to let it delete them."""

    form = EditForm
    actions: Any = ["delete_selected"]
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    deletion_note = ""
    """The words after a row's name on the confirmation page, which say what else is deleted."""

    def apply(self, user: User, pk: int | None, changes: dict[str, Any]) -> Any:
        """Saves the changes and returns the row. Without `pk` it creates one, and `changes` has every field."""
        raise PermissionDenied

    def remove(self, user: User, row: Any) -> bool:
        """Deletes the row, and returns whether it is gone already or is still being torn down."""
        raise PermissionDenied

    def for_each(self, request: HttpRequest, rows: Iterable[Any], verb: str, act: Callable[[Any], object]) -> None:
        """Applies an action to each row, and reports the outcome. One refusal does not hold up the others."""
        done = 0
        for row in rows:
            try:
                act(row)
            except REFUSALS as error:
                messages.error(request, f"{error}" if f"{error}".lower().startswith(f"{row} ") else f"{row}: {error}")
            else:
                done += 1
        if done:
            noun = self.opts.verbose_name if done == 1 else self.opts.verbose_name_plural
            messages.success(request, f"{verb} {done} {noun}.")

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        apply, user = self.apply, actor(request)

        class DryRunForm(super().get_form(request, obj, change, **kwargs)):  # type: ignore[misc]
            def clean(self) -> None:
                """Makes the change and takes it back, so that a refusal shows in the form with what was typed."""
                super().clean()
                if self.errors:
                    return
                try:
                    with transaction.atomic():
                        apply(user, self.instance.pk, self.edits())
                        transaction.set_rollback(True)
                except REFUSALS as error:
                    raise forms.ValidationError(str(error)) from None

        return DryRunForm

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        return form.instance

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.pk = self.apply(actor(request), obj.pk, form.edits()).pk
        obj.refresh_from_db()

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        for formset in formsets:
            self.save_formset(request, form, formset, change)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refused as error:
            messages.error(request, f"Nothing was saved. {error}")
            return HttpResponseRedirect(request.get_full_path())

    @admin.action(description="Delete the selected %(verbose_name_plural)s", permissions=["delete"])
    def delete_selected(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        if not request.POST.get("post"):
            return delete_selected(self, request, rows)  # which asks first
        self.for_each(request, rows, "Deleted", lambda row: self.delete_model(request, row))
        return None

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """Runs Django's view without its transaction, which would stay open while files are removed."""
        try:
            response: HttpResponse = self._delete_view(request, object_id, extra_context)  # type: ignore[attr-defined]
        except (Refused, ConnectionError) as error:
            messages.error(request, str(error))
            return HttpResponseRedirect(request.get_full_path())
        return response

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        return [f"{row}{self.deletion_note}" for row in objs], {self.opts.verbose_name_plural: len(objs)}, set(), []

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        if not self.remove(actor(request), obj):
            messages.warning(request, f"{obj} stays in the list until it has been torn down.")


def _sentences(detail: Any) -> list[str]:
    if isinstance(detail, dict | list):
        return [
            text for inner in (detail.values() if isinstance(detail, dict) else detail) for text in _sentences(inner)
        ]
    return [str(detail)]

"""Forms that change only what their user edited, however long ago they were opened."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.http import QueryDict

if TYPE_CHECKING:  # it takes no parameters at run time
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm


class Words(forms.CharField):
    """A set that is typed as text. Others' edits of it are merged, so they never conflict."""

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
            if isinstance(field, Words) or not field.show_hidden_initial or name in self.errors:
                continue
            stored = self._stored(name)
            if stored.splitlines() != self._shown(name).splitlines() and field.has_changed(bound.initial, bound.data):
                self.data[bound.html_initial_name] = stored
                now = f"“{stored}”" if stored else "nothing"
                self.add_error(name, f"Somebody changed this to {now} meanwhile. Save again to replace that.")

    def edits(self) -> dict[str, Any]:
        """The edited fields' values; of a new row, all. A `Words` field gives what was added and what was removed."""
        edits = {}
        for name, value in self.cleaned_data.items():
            if self.instance.pk and name not in self.changed_data:
                continue
            if isinstance(self.fields[name], Words):
                before, after = set(Words.words(self._shown(name))), set(Words.words(self[name].data))
                value = sorted(after - before), sorted(before - after)
            edits[name] = value
        return edits

    def _shown(self, name: str) -> str:
        return str(self.data.get(self[name].html_initial_name, self._stored(name)))

    def _stored(self, name: str) -> str:
        value = self.fields[name].prepare_value(self[name].initial)
        return "" if value is None else str(value)

"""What the console's forms share."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from mango.core import ejson
from mango.memory.entries import digest
from memory_admin.history import Subject, snapshot


def text_area(rows: int, **attributes: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, **attributes})


class Lines(forms.CharField):
    """Browsers send CRLF, which would make an untouched text look edited."""

    def to_python(self, value: Any) -> str:
        return "\n".join((super().to_python(value) or "").splitlines())


class SourceField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def __init__(self, sources: Any) -> None:
        super().__init__(sources, label=_("Source"), to_field_name="name", empty_label=None)


class RevisingForm(forms.Form):
    """Refuses to save over a change that was made after the page was drawn."""

    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, subject: Subject | None, data: Any = None, **options: Any) -> None:
        self._state = digest(ejson.dumps(snapshot(subject))) if subject else ""
        super().__init__(data.copy() if data is not None else None, label_suffix="", **options)
        self.initial["seen"] = self._state

    def clean_seen(self) -> str:
        if self.cleaned_data["seen"] not in ("", self._state):
            self.data["seen"] = self._state  # type: ignore[index]
            raise forms.ValidationError(
                _(
                    "Someone has changed this since you opened it: see its history below. "
                    "Your text is kept here, and saving again replaces theirs."
                )
            )
        return self._state

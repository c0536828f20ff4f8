import json
import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from memory_admin.models.catalogue import CatalogueEntry
from memory_admin.models.examples import Example
from memory_admin.models.notes import Note

__all__ = ["Revision"]


class Revision(models.Model):
    """One change to one example, note or description. Those of a `batch` are undone together.

    List them with `memory_admin.history.history_of`, as an old wording may be another's secret.
    """

    class Action(models.TextChoices):
        CREATED = "created"
        IMPORTED = "imported"
        EDITED = "edited"
        PROMOTED = "promoted"
        REJECTED = "rejected"
        REPLACED = "replaced"
        APPROVED = "approved"
        RETIRED = "retired"
        UNDONE = "undone"

    example = models.ForeignKey(Example, models.CASCADE, null=True, related_name="revisions")
    note = models.ForeignKey(Note, models.CASCADE, null=True, related_name="revisions")
    catalogue_entry = models.ForeignKey(
        CatalogueEntry, models.CASCADE, null=True, related_name="revisions"
    )
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    action = models.CharField(max_length=10, choices=Action)
    batch = models.UUIDField(default=uuid.uuid4, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    before_json = models.TextField(blank=True, help_text="Empty if the change created it.")
    after_json = models.TextField()

    class Meta:
        default_permissions = ("view",)
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.get_action_display()} on {self.created_at:%Y-%m-%d}"

    @property
    def subject(self) -> Example | Note | CatalogueEntry:
        subject = self.example or self.note or self.catalogue_entry
        assert subject is not None
        return subject

    @property
    def before(self) -> dict[str, str]:
        values: dict[str, str] = json.loads(self.before_json or "{}")
        return values

    @property
    def after(self) -> dict[str, str]:
        values: dict[str, str] = json.loads(self.after_json)
        return values

    @property
    def changes(self) -> list[tuple[str, str, str]]:
        """Each changed field, with its old and its new value."""
        before = self.before
        pairs = ((name, before.get(name, ""), new) for name, new in self.after.items())
        return [(name, old, new) for name, old, new in pairs if old != new]

from django.conf import settings
from django.db import models
from django.utils import timezone

from agent.models.sources import Source

__all__ = ["Job", "Worker"]


class Job(models.Model):
    """One piece of background work. The row is the truth: a Celery message only names it."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    LIVE = (State.QUEUED, State.RUNNING)

    kind = models.CharField(max_length=200, help_text="The dotted name of its `JobKind`.")
    title = models.CharField("job", max_length=200)
    permission = models.CharField(max_length=200, help_text="Needed to see it or run it again.")
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="jobs")
    arguments = models.JSONField(default=dict)
    key = models.CharField(max_length=64, help_text="Equal for jobs that would do the same work.")
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    night = models.DateField(null=True, help_text="Set on a job that the schedule queued.")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    outcome = models.TextField(blank=True, help_text="What it did, or why it failed.")
    claim = models.UUIDField(null=True, help_text="Names the one run that may write to this row.")
    crashes = models.PositiveSmallIntegerField(default=0)
    created_at = models.DateTimeField("queued", default=timezone.now)
    sent_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        default_permissions = ("view",)
        constraints = [models.UniqueConstraint(fields=["key", "night"], name="job_once_a_night")]
        indexes = [models.Index(fields=["state", "key"], name="job_by_state")]

    def __str__(self) -> str:
        return self.title

    @property
    def is_live(self) -> bool:
        return self.state in self.LIVE

    @property
    def percent(self) -> int:
        return 100 * self.done // self.total if self.total else 0


class Worker(models.Model):
    """A process that runs jobs, and when it last said so."""

    id = models.UUIDField(primary_key=True)
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.base.querysets import RestrictedQuerySet
from dashboard.base.selection import Selection
from dashboard.base.urls import reverse_cached
from dashboard.workloads.models import Workload

MAX_TITLE_LENGTH = 100


class StatusPage(Selection):
    """What a stakeholder is shown: the jobs and pools that it selects, or a workload. A pool's jobs are not shown."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="status_pages")
    title = models.TextField()
    # If set, the page is this team's, and shows only what that sees, even behind its link.
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")
    workload = models.ForeignKey(Workload, models.RESTRICT, null=True, blank=True, related_name="status_pages")
    needed_by = models.DateTimeField(null=True)
    created_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    # The link's secret: hashed to find the page by, and encrypted so that an admin can copy it again.
    link_digest = models.CharField(max_length=64, null=True, blank=True, unique=True)
    encrypted_link = models.TextField(default="")
    link_expires_at = models.DateTimeField(null=True)

    objects = RestrictedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"“{self.title}”"

    def get_absolute_url(self) -> str:
        return reverse_cached("status-page-detail", pk=self.pk)

    def clean(self) -> None:
        super().clean()
        if self.workload and (self.jobs or self.metadata or self.needed_by):
            raise ValidationError({"workload": "A workload has its own jobs and deadline, so leave those out."})
        if self.selects_nothing and not self.workload:
            raise ValidationError({"jobs": "Choose at least one job or pool, or a workload."})
        if self.needed_by and abs(self.needed_by.year - timezone.now().year) > 10:
            raise ValidationError({"needed_by": "Give a time within ten years of now."})

    @property
    def published(self) -> bool:
        return self.link_expires_at is not None and self.link_expires_at > timezone.now()

    @property
    def state(self) -> str:
        return "published" if self.published else "expired" if self.link_expires_at else "private"

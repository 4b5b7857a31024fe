"""Finds the incident or failure group that an address names."""

from django.http import Http404

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.mirror.models import Job
from dashboard.triage.models import FailureGroup, Incident


def find_incident(access: Access, pk: int, role: Role = Role.VIEWER) -> Incident:
    """Find an incident among those that this person may see. They need `role` on it."""
    incident: Incident | None = Incident.objects.visible_to(access).select_related("account").filter(pk=pk).first()
    if incident is None:
        raise Http404(f"You have no incident {pk}. Resolved incidents are kept for a limited time.")
    access.require(role, incident)
    return incident


def find_group(job: Job, pk: int) -> FailureGroup:
    if group := job.failure_groups.filter(pk=pk).first():
        return group
    raise Http404(f"Job {job.name} has no such failure group. Groups can split as more error output is read.")

"""Every page's route. One beneath an account or a resource is named `<noun>-<page>`, which `get_page_url` reverses."""

from collections.abc import Iterable

from allauth.account import views as allauth
from django.urls import URLPattern, URLResolver, include, path

from dashboard.accounts.models import Account
from dashboard.actions.catalog import ACTIONS
from dashboard.live.certificates import CERTIFICATE_ROUTE
from dashboard.live.counts import NODE_COUNTS
from dashboard.mirror.models import Job, Node, Pool, Schedule, Task
from dashboard.web.components.queries import accepts
from dashboard.web.components.team_filter import by_team
from dashboard.web.refreshes import shared
from dashboard.web.views import (
    analytics,
    audit,
    health,
    metrics,
    overview,
    public_status,
    quotas,
    search,
    status_pages,
    windows,
)
from dashboard.web.views.actions import autoscale, operations
from dashboard.web.views.actions.dialog import dialog
from dashboard.web.views.bulk import dialog as bulk_dialog
from dashboard.web.views.bulk import progress
from dashboard.web.views.history import budgets, chargeback, prices, timeline, usage
from dashboard.web.views.live import account as live_account
from dashboard.web.views.live import resources as live_resources
from dashboard.web.views.live.files import files
from dashboard.web.views.live.lists import live_list, panel
from dashboard.web.views.resources import pages
from dashboard.web.views.settings import (
    accounts,
    alerts,
    discover,
    people,
    sign_in,
    single_sign_on,
    system,
    teams,
    tokens,
)
from dashboard.web.views.triage import failures, incidents
from dashboard.web.views.triage.search import search_failures
from dashboard.web.views.workloads import changes as workload_changes
from dashboard.web.views.workloads import pages as workloads

# The pages that are tabs, by noun and page, with their labels.
TABS = {
    "account": {
        "detail": "Overview",
        "pools": "Pools",
        "nodes": "Nodes",
        "jobs": "Jobs",
        "jobschedules": "Schedules",
        "timeline": "Timeline",
        "applications": "Applications",
        "supportedimages": "Images",
        "certificates": "Certificates",
    },
    "pool": {"detail": "Overview", "nodes": "Nodes", "timeline": "Timeline"},
    "job": {"detail": "Overview", "tasks": "Tasks", "analytics": "Analytics", "timeline": "Timeline"},
    "schedule": {"detail": "Overview", "jobs": "Jobs"},
}

_RANGE = ("range", "from", "to")
_SCOPE = (*_RANGE, "account", "pool", "by")
_SSO = {"provider_id": "sso"}


def _generated(kind: type[Account | Pool | Node | Job | Task | Schedule]) -> Iterable[URLPattern]:
    """Yield the dialog of each action on this kind, and the page of each of its live lists."""
    for action in ACTIONS.values():
        if action.target is kind:
            yield path(f"{action.verb}/", dialog, {"action": action}, name=f"{kind.noun}-{action.verb}")
    for shown in (*live_account.LISTS, *live_resources.LISTS):
        if shown.source.owner is kind:
            route, name = f"{shown.source.path}/", f"{kind.noun}-{shown.source.path}"
            view = by_team(live_list) if shown.source is NODE_COUNTS else live_list
            yield path(route, view, {"shown": shown}, name=name)
            if kind is not Account:
                yield path(f"{route}panel/", panel, {"shown": shown}, name=f"{name}-panel")


_node = [
    path("", shared(pages.node_detail), name="node-detail"),
    path("files/", files, {"kind": Node}, name="node-files"),
    path("files/<path:path>/", files, {"kind": Node}, name="node-file"),
    path("remoteloginsettings/", live_resources.connect, name="node-connect"),
    path("rdp/", live_resources.connect, {"rdp": True}, name="node-rdp"),
    *_generated(Node),
]
_pool: list[URLPattern | URLResolver] = [
    path("", shared(pages.pool_detail), name="pool-detail"),
    path("nodes/", shared(pages.resource_list), {"kind": Node}, name="pool-nodes"),
    path("nodes/<str:node>/", include(_node)),
    path("timeline/", accepts(timeline.pool_timeline, *_RANGE), name="pool-timeline"),
    path("quotas/", quotas.resize_forecast, name="pool-quotas"),
    path("evaluateautoscale/", autoscale.evaluation, name="pool-evaluateautoscale"),
    path("keepwarm/", incidents.keep_warm, {"wanted": True}, name="pool-keepwarm"),
    path("stopkeepingwarm/", incidents.keep_warm, {"wanted": False}, name="pool-stopkeepingwarm"),
    *_generated(Pool),
]
_task = [
    path("", shared(pages.task_detail), name="task-detail"),
    path("definition/", pages.definition, name="task-definition"),
    path("files/", files, {"kind": Task}, name="task-files"),
    path("files/<path:path>/", files, {"kind": Task}, name="task-file"),
    *_generated(Task),
]
_job: list[URLPattern | URLResolver] = [
    path("", shared(pages.job_detail), name="job-detail"),
    path("tasks/", shared(pages.resource_list), {"kind": Task}, name="job-tasks"),
    path("tasks/<str:task>/", include(_task)),
    path("analytics/", accepts(analytics.job_analytics, "table"), name="job-analytics"),
    path("timeline/", accepts(timeline.job_timeline, *_RANGE), name="job-timeline"),
    path("workload/", workload_changes.add_for_job, name="job-workload"),
    path("taskcounts/", live_resources.task_counts, name="job-taskcounts"),
    path("failures/", accepts(failures.group_list), name="job-failures"),
    path("failures/<int:group>/", failures.group_detail, name="failure-group-detail"),
    path("failures/<int:group>/rerun/", failures.rerun_group, name="failure-group-rerun"),
    *_generated(Job),
]
_schedule = [
    path("", shared(pages.schedule_detail), name="schedule-detail"),
    path("jobs/", live_resources.schedule_jobs, name="schedule-jobs"),
    *_generated(Schedule),
]
_account: list[URLPattern | URLResolver] = [
    path("", by_team(shared(overview.account_overview)), name="account-detail"),
    path("pools/", by_team(shared(pages.resource_list)), {"kind": Pool}, name="account-pools"),
    path("pools/<str:pool>/", include(_pool)),
    path("nodes/", by_team(shared(pages.resource_list)), {"kind": Node}, name="account-nodes"),
    path("jobs/", by_team(shared(pages.resource_list)), {"kind": Job}, name="account-jobs"),
    path("jobs/<str:job>/", include(_job)),
    path("jobschedules/", by_team(shared(pages.resource_list)), {"kind": Schedule}, name="account-jobschedules"),
    path("jobschedules/<str:schedule>/", include(_schedule)),
    path("timeline/", by_team(accepts(timeline.account_timeline, *_RANGE)), name="account-timeline"),
    path("quotas/", by_team(accepts(quotas.quotas)), name="account-quotas"),
    path("quotas/edit/", quotas.edit, name="account-quotas-edit"),
    path("applications/<str:name>/", live_account.application_detail, name="account-application"),
    path(f"{CERTIFICATE_ROUTE}/", live_account.certificate_detail, name="account-certificate"),
    path("bulk/<str:action_name>/", by_team(bulk_dialog.from_list, remembers=False), name="account-bulk"),
    *_generated(Account),
]
_incidents = [
    path("", by_team(incidents.incident_list), name="incident-list"),
    path("windows/", by_team(windows.window_list), name="window-list"),
    path("windows/add/", windows.edit, name="window-add"),
    path("windows/<int:window>/", windows.edit, name="window-edit"),
    path("windows/<int:window>/delete/", windows.delete, name="window-delete"),
    path("<int:incident>/", incidents.incident_detail, name="incident-detail"),
    path("<int:incident>/acknowledge/", incidents.acknowledge, name="incident-acknowledge"),
    path("<int:incident>/silence/", incidents.silence, name="incident-silence"),
    path("<int:incident>/notes/", incidents.note, name="incident-notes"),
    path("<int:incident>/remedies/<str:action_name>/", incidents.remedy, name="incident-remedy"),
]
_operations = [
    path("", by_team(operations.operation_list), name="operation-list"),
    path("<uuid:operation>/", operations.operation_detail, name="operation-detail"),
    path("<uuid:operation>/progress/", operations.progress, name="operation-progress"),
    path("<uuid:operation>/results/", operations.task_results, name="operation-results"),
    path("<uuid:operation>/cancel/", operations.cancel_operation, name="operation-cancel"),
]
_bulk = [
    path("", by_team(progress.bulk_list), name="bulk-list"),
    path("<uuid:bulk>/", progress.bulk_detail, name="bulk-detail"),
    path("<uuid:bulk>/cancel/", progress.cancel, name="bulk-cancel"),
]
_usage = [
    path("", by_team(accepts(usage.by_pool, *_SCOPE, "search")), name="usage-pools"),
    path("jobs/", by_team(accepts(usage.by_job, *_SCOPE, "search")), name="usage-jobs"),
    path("periods/", by_team(accepts(usage.by_period, *_SCOPE, "split")), name="usage-periods"),
    path("chargeback/", by_team(accepts(chargeback.chargeback, *_RANGE, "account", "split")), name="chargeback"),
    path("chargeback/restart/", chargeback.restart, name="chargeback-restart"),
    path("budgets/", by_team(accepts(budgets.budget_list)), name="budget-list"),
    path("budgets/add/", budgets.add, name="budget-add"),
    path("budgets/<int:budget>/", budgets.edit, name="budget-edit"),
    path("budgets/<int:budget>/delete/", budgets.delete, name="budget-delete"),
    path("prices/", accepts(prices.price_table, "search", "history"), name="price-list"),
    path("prices/edit/", prices.edit_price, name="price-edit"),
    path("prices/upload/", prices.upload_prices, name="price-upload"),
    path("prices/retail/", prices.fill_from_azure, name="price-retail"),
]
_workloads = [
    path("", by_team(shared(workloads.workload_list)), name="workload-list"),
    path("add/", workload_changes.add, name="workload-add"),
    path("<str:workload>/", shared(accepts(workloads.workload_detail)), name="workload-detail"),
    path("<str:workload>/runs/", workloads.run_list, name="workload-runs"),
    path("<str:workload>/runs/<int:run>/", shared(workloads.run_detail), name="workload-run"),
    path("<str:workload>/edit/", workload_changes.edit, name="workload-edit"),
    path("<str:workload>/relearn/", workload_changes.relearn, name="workload-relearn"),
    path("<str:workload>/delete/", workload_changes.delete, name="workload-delete"),
]
_status_pages = [
    path("", by_team(status_pages.page_list), name="status-page-list"),
    path("add/", status_pages.edit, name="status-page-add"),
    path("matches/", status_pages.matches, name="status-page-matches"),
    path("<int:pk>/", status_pages.detail, name="status-page-detail"),
    path("<int:pk>/edit/", status_pages.edit, name="status-page-edit"),
    path("<int:pk>/publish/", status_pages.publish, name="status-page-publish"),
    path("<int:pk>/revoke/", status_pages.revoke, name="status-page-revoke"),
    path("<int:pk>/delete/", status_pages.delete, name="status-page-delete"),
]
_settings = [
    path("", system.settings_home, name="settings"),
    path("accounts/", accepts(accounts.accounts_page), name="connection-list"),
    path("accounts/add/", accounts.add_account, name="connection-add"),
    path("accounts/discover/", discover.discover, name="connection-discover"),
    path("accounts/<str:account>/test/", accounts.test_connection, name="connection-test"),
    path("accounts/<str:account>/credentials/", accounts.replace_credentials, name="connection-credentials"),
    path("accounts/<str:account>/storage/", accounts.allow_storage, name="connection-storage"),
    path("accounts/<str:account>/remove/", accounts.remove, name="connection-remove"),
    *(
        path(f"accounts/<str:account>/{verb}/", accounts.switch, {"verb": verb}, name=f"connection-{verb}")
        for verb in accounts.SWITCHES
    ),
    path("people/", people.people_page, name="person-list"),
    path("people/add/", people.add_person, name="person-add"),
    path("people/<int:person>/roles/", people.change_roles, name="person-roles"),
    path("people/<int:person>/password/", people.reset_password, name="person-password"),
    path("people/<int:person>/suspend/", people.switch_person, {"active": False}, name="person-suspend"),
    path("people/<int:person>/reinstate/", people.switch_person, {"active": True}, name="person-reinstate"),
    path("people/<int:person>/remove/", people.remove_person, name="person-remove"),
    path("groups/add/", people.add_group_role, name="group-role-add"),
    path("groups/<int:group_role>/remove/", people.remove_group_role, name="group-role-remove"),
    path("teams/", teams.teams_page, name="team-list"),
    path("teams/add/", teams.edit, name="team-add"),
    path("teams/<str:team>/", teams.edit, name="team-edit"),
    path("teams/<str:team>/delete/", teams.delete, name="team-delete"),
    path("tokens/", tokens.tokens_page, name="token-list"),
    path("tokens/add/", tokens.add_token, name="token-add"),
    path("tokens/<int:number>/revoke/", tokens.revoke, name="token-revoke"),
    path("password/", people.own_password, name="own-password"),
    path("alerts/", alerts.overview, name="channel-list"),
    path("alerts/add/", alerts.edit, name="channel-add"),
    path("alerts/<int:channel>/", alerts.edit, name="channel-edit"),
    path("alerts/<int:channel>/test/", alerts.test, name="channel-test"),
    path("alerts/<int:channel>/remove/", alerts.remove, name="channel-remove"),
    path("system/", system.system_page, name="system"),
]

urlpatterns = [
    path("", by_team(shared(overview.home)), name="home"),
    path("accounts/<str:account>/", include(_account)),
    path("workloads/", include(_workloads)),
    path("pools/", by_team(shared(pages.list_across_accounts)), {"kind": Pool}, name="pool-list"),
    path("jobs/", by_team(shared(pages.list_across_accounts)), {"kind": Job}, name="job-list"),
    path("incidents/", include(_incidents)),
    path("operations/", include(_operations)),
    path("bulk/", include(_bulk)),
    path("audit/", by_team(audit.audit_trail), name="audit-trail"),
    path("usage/", include(_usage)),
    path("status-pages/", include(_status_pages)),
    path("status/<str:token>/", public_status.shared_page, name="public-status"),
    path("jump/", accepts(search.jump, "q"), name="search"),
    path("failures/", by_team(search_failures), name="failure-search"),
    path("settings/", include(_settings)),
    # Allauth reverses these four by its own names.
    path("login/", sign_in.login, name="account_login"),
    path("login/sso/", single_sign_on.start, _SSO, name="openid_connect_login"),
    path("login/sso/callback/", single_sign_on.callback, _SSO, name="openid_connect_callback"),
    path("logout/", allauth.logout, name="account_logout"),
    path("setup/<str:token>/", sign_in.first_admin, name="first-admin"),
    path("healthz", health.healthz, name="health"),
    path("metrics", metrics.metrics, name="metrics"),
]

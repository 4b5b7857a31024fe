import pytest

from dashboard.alerts.plan import plan_alerts
from dashboard.triage.models import Incident
from dashboard.triage.review import review
from dashboard.upkeep.run import run_after_sync
from tests.alerts.conftest import run_alerts

pytestmark = pytest.mark.embedded_only


def test_one_quota_fault_with_thirty_waiting_jobs_sends_one_alert_and_one_ending(
    azure, account, sync, hook, mailbox, add_channel
):
    def keep_watch():
        sync()
        assert run_after_sync(account) == []
        run_alerts()

    add_channel(hook.url, "Webhook")
    add_channel(mailbox.url, "Mail")
    pool = azure.add_pool("render", dedicated=0, ago=7200)
    pool.fail_resize("AccountCoreQuotaReached", dedicated=30, ago=3000)
    for number in range(30):
        azure.add_job(f"shot-{number}", "render", ago=2400)
        azure.add_tasks(f"shot-{number}", 1, ago=2400, seconds=3600)
    keep_watch()
    keep_watch()
    cause = Incident.objects.get(rule="resize-failed")
    assert cause.symptoms.count() == 30
    [posted], [mail] = hook.received, mailbox.received
    assert mail["Subject"] == posted["title"] == "Critical: Resize failed (prod/pools/render)"
    for text in (posted["message"], mail.get_content()):
        assert text.startswith(cause.summary)
        assert cause.advice in text
        assert "It is the cause of 30 other incidents." in text
        assert f"http://testserver{cause.get_absolute_url()}" in text

    pool.resize(30, 0)
    azure.clock.advance(60)
    keep_watch()
    assert hook.events == ["opened", "resolved"]
    assert [each["Subject"] for each in mailbox.received[1:]] == ["Resolved: Resize failed (prod/pools/render)"]


def test_500_pools_that_fail_alike_are_one_alert_and_end_only_with_the_last(
    azure, account, sync, hook, add_channel, later, django_assert_num_queries
):
    def keep_watch():
        sync()
        review(account)
        later(seconds=10)

    add_channel(hook.url)
    for number in range(500):
        azure.add_pool(f"p{number:03}", 0).fail_resize("AllocationTimedout", dedicated=5)
    keep_watch()
    [opened] = hook.received
    assert (opened["title"], opened["count"]) == ("Warning: Resize failed (500 pools in prod)", 500)
    assert opened["message"].startswith(
        "500 pools have the same fault: p000, p001, p002, p003, p004 and 495 more. Pool p000 stopped at 0 of 5 nodes "
        "because Azure did not find the standard_d2s_v3 nodes before the resize timed out."
    )
    assert opened["link"] == f"http://testserver{Incident.objects.get(caused_by=None).get_absolute_url()}"
    with django_assert_num_queries(7):
        plan_alerts()

    for number in range(498):
        azure.pools[f"p{number:03}"].remove()
    keep_watch()
    later(60)
    assert hook.received[1]["title"] == "Still warning: Resize failed (2 pools in prod)"
    for pool in azure.pools.all():
        pool.remove()
    keep_watch()
    assert hook.events == ["opened", "reminder", "resolved"]
    assert hook.received[2]["message"].startswith("This is over for all 500 pools, after 1 h.")
    assert {(each["incident"], each["subject"]) for each in hook.received} == {(opened["incident"], "pools/p000")}

"""Quotas whose limits nobody has told us: which pools share one, and whether it has had room since."""

import pytest

from dashboard.quotas.families import series_of
from dashboard.triage.waiting.answer import why_waiting
from tests.triage.conftest import HOUR, MINUTE, labels
from tests.triage.test_folds import folds

TOTAL, FAMILY, SPOT = "AccountCoreQuotaReached", "AccountVMSeriesCoreQuotaReached", "AccountSpotCoreQuotaReached"
FAMILIES = (
    "Standard_D2s_v3 STANDARD_D64S_V3 d8s_v3",
    "Standard_D2_v3 Standard_D16_v3",
    "Standard_D2s_v5 Standard_D96s_v5",
    "Standard_D2ds_v5",
    "Standard_D2ls_v5",
    "Standard_D2ads_v5",
    "Standard_DS2_v2 Standard_DS13-4_v2",
    "Standard_D3_v2 Standard_D14_v2",
    "Standard_D3_v2_Promo",
    "Standard_A2_v2 Standard_A8m_v2",
    "Standard_E8ds_v5 Standard_E32-16ds_v5",
    "Standard_E104ids_v5",
    "Standard_HB120rs_v3 Standard_HB120-16rs_v3",
    "Standard_NC6s_v3 Standard_NC24rs_v3",
    "Standard_NC4as_T4_v3 Standard_NC64as_T4_v3",
    "Standard_NC24ads_A100_v4",
    "Standard_NV6ads_A10_v5 Standard_NV36adms_A10_v5",
    "Standard_M64s Standard_M128ms",
)


def test_sizes_are_sorted_into_their_families_by_name():
    found = [set(map(series_of, family.split())) for family in FAMILIES]
    assert all(len(keys) == 1 for keys in found)
    assert len(set.union(*found)) == len(FAMILIES)


def test_one_familys_quota_is_one_fault_whoever_named_the_family(azure, account, triage):
    account.quotas.create(source="typed", sizes={"standard_e8ds_v5": {"cores": 8, "family": "Memory"}})
    sizes = {"a": "D2s_v3", "b": "D16S_V3", "c": "D2s_v5", "d": "E8ds_v5", "e": "E16ds_v5"}
    for name, size in sizes.items():
        azure.add_pool(name, 0, vm_size=f"Standard_{size}").fail_resize(FAMILY, dedicated=2)
    for name, size in {"f": "F4s_v2", "g": "F8s_v2", "h": "HB120rs_v3"}.items():
        reason = f"It would exceed the approved standard{size[0]}Family Cores quota"
        azure.add_pool(name, 0, vm_size=f"Standard_{size}").fail_resize(dedicated=2, Reason=reason)

    assert folds(triage(several=True), "resize-failed") == ["a b", "c", "d e", "f g", "h"]


def shrink(azure):
    azure.pools["holder"].resize(0, 0)


def delete(azure):
    azure.pools["holder"].delete()


def hand_on(azure):
    shrink(azure)
    azure.add_pool("taker", 0).resize(4, 0)


def grow(azure):
    azure.pools["holder"].resize(5, 0)


@pytest.mark.embedded_only
@pytest.mark.parametrize(
    ("watched", "code", "holder", "change", "freed"),
    [
        (True, TOTAL, {"dedicated": 4}, delete, True),
        (True, FAMILY, {"dedicated": 2, "vm_size": "standard_d4s_v3"}, shrink, True),
        (True, TOTAL, {"dedicated": 4}, hand_on, False),
        (True, FAMILY, {"dedicated": 4, "vm_size": "standard_d2s_v5"}, shrink, False),
        # All of it happened before the first sync.
        (False, TOTAL, {"dedicated": 4}, delete, True),
        (False, SPOT, {"dedicated": 0, "spot": 4}, shrink, True),
        (False, TOTAL, {"dedicated": 4}, grow, False),
    ],
)
def test_a_resize_is_offered_once_cores_may_have_been_freed(
    azure, account, triage, frozen, watched, code, holder, change, freed
):
    azure.add_pool("holder", **holder, ago=10 * MINUTE)
    if change is not delete:
        azure.add_pool("other", 1, spot=1, ago=10 * MINUTE)
    azure.add_pool("p1", 0, ago=10 * MINUTE).fail_resize(code, **{"spot" if code == SPOT else "dedicated": 4})
    azure.add_job("j1")
    azure.add_tasks("j1", 2)
    if watched:
        assert "Resize it now" not in labels(triage()["resize-failed"])
    frozen(MINUTE)
    change(azure)
    frozen(10 * MINUTE)

    incident = triage()["resize-failed"]

    assert ("Resize it now" in labels(incident)) == freed
    assert (", but " in incident.summary) == (", but " in why_waiting(account.jobs.get()).sentence) == freed
    assert "used up" not in incident.summary
    if freed:
        # It was not enough after all.
        frozen(MINUTE)
        azure.pools["p1"].fail_resize(code)
        assert "Resize it now" not in labels(triage()["resize-failed"])


def test_what_is_said_of_a_freed_quota_is_only_what_is_known(azure, triage, frozen):
    holder = azure.add_pool("holder", 6, ago=HOUR / 2)
    azure.add_pool("p1", 1, ago=HOUR / 2).fail_resize(TOTAL, dedicated=4)
    triage()
    frozen(MINUTE)
    holder.resize(2, 0)
    frozen(MINUTE)

    incident = triage()["resize-failed"]

    assert incident.summary == (
        "Pool p1 stopped at 1 of 4 nodes because it hit the account's quota of dedicated cores, "
        "but pool holder has given up 4 nodes since."
    )
    assert incident.advice.startswith("The limit is not known")


def test_a_holder_that_work_comes_back_to_is_not_offered_up(azure, triage):
    azure.add_pool("data-factory", 4)
    azure.add_job("adfv2-data-factory", "data-factory")
    azure.add_pool("p1", 1, spot=1).fail_resize(TOTAL, dedicated=3, spot=5)

    incident = triage()["resize-failed"]

    assert labels(incident) == ["See who holds the quota", "Settle for 6 nodes"]
    assert incident.remedies[1].values == {"targetDedicatedNodes": 1, "targetLowPriorityNodes": 5}

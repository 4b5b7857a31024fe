from collections import Counter

import pytest


def states(pool):
    return Counter(node.state for node in pool.nodes.all())


def evaluate(sim, service, formula):
    sim.pools["p1"].autoscale.enable("$TargetDedicatedNodes = 3")
    return service.do("POST", "/pools/p1/evaluateautoscale", {"autoScaleFormula": formula}).json()


def test_a_resize_stops_at_the_tightest_quota(sim, service):
    sim.quotas.family_cores["standardDSv3Family"], sim.quotas.spot_cores = 10, 2
    targets = {"targetDedicatedNodes": 9, "targetLowPriorityNodes": 2}
    service.do("POST", "/pools/p1/resize", targets)
    assert service.refusal("POST", "/pools/p1/resize", targets) == (409, "PoolBeingResized")
    sim.clock.advance(10)
    pool = service.get("/pools/p1")
    assert pool["allocationState"] == "steady"
    assert pool["currentDedicatedNodes"] == 5
    assert pool["currentLowPriorityNodes"] == 1
    codes = [error["code"] for error in pool["resizeErrors"]]
    assert codes == ["AccountVMSeriesCoreQuotaReached", "AccountLowPriorityCoreQuotaReached"]


@pytest.mark.parametrize(
    ("option", "allocation", "result", "requeues"),
    [("requeue", "steady", None, 1), ("terminate", "steady", "failure", 0), ("taskcompletion", "resizing", None, 0)],
)
def test_shrinking_treats_running_tasks_as_asked(sim, service, option, allocation, result, requeues):
    [task] = sim.add_tasks("j1")
    service.do("POST", "/pools/p1/resize", {"targetDedicatedNodes": 0, "nodeDeallocationOption": option})
    sim.clock.advance(10)
    assert sim.pools["p1"].allocation.state == allocation
    assert task.result == result
    assert task.history.requeues == requeues
    sim.clock.advance(60)
    assert sim.pools["p1"].allocation.state == "steady"
    assert len(sim.pools["p1"].nodes) == 0


def test_a_stuck_resize_ends_when_stopped(sim, service):
    sim.pools["p1"].stick_resize(9, ago=1800)
    sim.clock.advance(3600)
    service.do("POST", "/pools/p1/stopresize")
    sim.clock.advance(5)
    assert [error["code"] for error in service.get("/pools/p1")["resizeErrors"]] == ["ResizeStopped"]


def test_removing_a_node_lowers_the_target(sim, service):
    pool = sim.pools["p1"]
    first, *others = pool.nodes
    service.do("POST", "/pools/p1/removenodes", {"nodeList": [first]})
    sim.clock.advance(5)
    assert list(pool.nodes) == others
    assert pool.target_dedicated == 2
    assert pool.allocation.state == "steady"


def test_deleting_a_pool_requeues_its_tasks(sim, service):
    [task] = sim.add_tasks("j1")
    service.do("DELETE", "/pools/p1")
    assert service.refusal("DELETE", "/pools/p1") == (409, "PoolBeingDeleted")
    sim.clock.advance(5)
    assert service("HEAD", "/pools/p1").status_code == 404
    assert task.state == "active"
    sim.add_pool("p1")
    assert task.state == "running"


def test_a_node_that_is_still_being_created_can_be_rebooted_as_recorded(sim, service):
    node = sim.pools["p1"].nodes.all()[0]
    node.force_state("creating")
    service.do("POST", f"{node.url}/reboot")
    assert node.state == "rebooting"


def test_a_reboot_cures_passing_faults_and_a_reimage_lasting_ones(sim, service):
    pool = sim.pools["p1"]
    full, failed, lasting = pool.nodes.all()
    full.make_unusable("DiskFull", ago=60)
    failed.fail_start_task(100, "no lock")
    lasting.make_unusable(None, lasting=True)
    assert service.ids("/pools/p1/nodes", filter="startTaskInfo/exitCode eq 100") == [failed.id]
    assert service.get(full.url)["errors"][0]["code"] == "DiskFull"
    for node in pool.nodes.all():
        service.do("POST", f"{node.url}/reboot")
    assert service.refusal("POST", f"{full.url}/reboot") == (409, "NodeBeingRebooted")
    sim.clock.advance(10)
    assert states(pool) == {"idle": 2, "unusable": 1}
    service.do("POST", f"{lasting.url}/reimage")
    sim.clock.advance(10)
    assert states(pool) == {"idle": 3}


def test_a_broken_start_task_needs_an_edit(sim, service):
    pool = sim.pools["p1"]
    pool.break_start_task(2)
    node = pool.nodes.all()[0]
    for expected in ("starttaskfailed", "idle"):
        node.reboot()
        sim.clock.advance(10)
        assert node.state == expected
        service.do("PATCH", "/pools/p1", {"startTask": {"commandLine": "./fixed.sh"}})


@pytest.mark.parametrize(
    ("settings", "fault", "state", "info"),
    [
        ({}, "hang_start_task", "waitingforstarttask", {"state": "running", "retryCount": 0}),
        ({"waitForSuccess": False}, "hang_start_task", "idle", {"state": "running"}),
        ({"waitForSuccess": False}, "break_start_task", "idle", {"result": "failure", "exitCode": 1}),
        ({"maxTaskRetryCount": 2}, "break_start_task", "starttaskfailed", {"retryCount": 2}),
        ({"maxTaskRetryCount": -1}, "break_start_task", "waitingforstarttask", {"state": "running", "retryCount": 10}),
    ],
)
def test_a_start_tasks_settings_decide_how_its_fault_shows(sim, service, settings, fault, state, info):
    pool = sim.add_pool("p2", 1, startTask={"commandLine": "setup", **settings})
    [node] = pool.nodes.all()
    getattr(pool, fault)()
    node.reboot()
    sim.clock.advance(590)
    assert service.get(node.url)["startTaskInfo"].items() >= info.items()
    assert node.state == state
    service.do("PATCH", "/pools/p2", {"startTask": {"commandLine": "./fixed.sh"}})
    node.reboot()
    sim.clock.advance(10)
    assert (node.state, service.get(node.url)["startTaskInfo"]["result"]) == ("idle", "success")


def test_a_drained_node_finishes_its_task_and_takes_no_more(sim, service):
    node = sim.add_tasks("j1", 20)[0].node
    service.do("POST", f"{node.url}/disablescheduling", {"nodeDisableSchedulingOption": "taskCompletion"})
    assert service.refusal("POST", f"{node.url}/disablescheduling") == (409, "NodeAlreadyInTargetSchedulingState")
    sim.clock.advance(130)
    assert node.state == "offline"
    assert node.tasks_run == 1
    service.do("POST", f"{node.url}/enablescheduling")
    assert node.state == "running"


def test_node_time_is_recorded_by_use(sim, service):
    start, pool = sim.clock.now(), sim.add_pool("p2", dedicated=2, spot=1)
    sim.add_job("j2", "p2")
    sim.add_tasks("j2", seconds=30)
    _, parked, spot = pool.nodes.all()
    sim.clock.advance(10)
    spot.preempt(seconds=49)
    service.do("POST", f"{parked.url}/deallocate")
    sim.clock.advance(90)
    seconds = sim.record.node_seconds
    assert seconds("p2", use="busy") == pytest.approx(30)
    assert seconds("p2", start + 20, start + 25, use="busy") == pytest.approx(5)
    assert seconds("p2", dedicated=False) == pytest.approx(100 - 49)
    assert seconds("p2", use="starting") == pytest.approx(1)
    assert seconds("p2", dedicated=True) == pytest.approx(100 + 12)
    service.do("POST", f"{parked.url}/start")


def test_node_users_are_added_changed_and_deleted(sim, service):
    node = sim.pools["p1"].nodes.all()[0]
    service.do("POST", f"{node.url}/users", {"name": "ops", "password": "a"})
    assert service.refusal("POST", f"{node.url}/users", {"name": "ops"}) == (409, "NodeUserExists")
    service.do("PUT", f"{node.url}/users/ops", {"sshPublicKey": "b"})
    assert node.users["ops"] == {"name": "ops", "sshPublicKey": "b"}
    service.do("DELETE", f"{node.url}/users/ops")
    assert service.refusal("DELETE", f"{node.url}/users/ops") == (404, "NodeUserNotFound")


def test_autoscale_follows_the_queue(sim, service):
    sim.add_tasks("j1", 8, seconds=400)
    body = {
        "autoScaleFormula": "$TargetDedicatedNodes = max($PendingTasks.GetSample(1))",
        "autoScaleEvaluationInterval": "PT10M",
    }
    service.do("POST", "/pools/p1/enableautoscale", body)
    sim.clock.advance(10)
    assert states(sim.pools["p1"]) == {"running": 8}
    assert service.refusal("POST", "/pools/p1/enableautoscale", body) == (503, "TooManyEnableAutoScaleRequests")
    assert service("POST", "/pools/p1/resize", {"targetDedicatedNodes": 1}).status_code == 409
    sim.clock.advance(600)
    assert not sim.pools["p1"].nodes


@pytest.mark.parametrize(
    ("expression", "target"),
    [
        ("1 + 2 * 3 - -1", 8),
        ("2 > 1 && !0 ? 4 : 5", 4),
        ("avg($CurrentDedicatedNodes.GetSample(TimeInterval_Minute * 5, 70) * 2)", 6),
        ("$ActiveTasks.GetSamplePercent(TimeInterval_Hour * 2)", 50),
        ('time("2027-01-03T10:00:00Z").hour + time("2027-01-03T10:00:00Z").weekday', 10),
        ("7; stop(); $TargetDedicatedNodes = 1 // never", 7),
    ],
)
def test_formulas_are_evaluated(sim, service, expression, target):
    results = evaluate(sim, service, f"$TargetDedicatedNodes = {expression}")["results"]
    assert results == f"$TargetDedicatedNodes={target};$TargetLowPriorityNodes=0;$NodeDeallocationOption=requeue"


@pytest.mark.parametrize(
    ("formula", "code", "place"),
    [
        ("a = 1;\nb = a + c;", "AutoScalingFormulaEvaluationError", "Line 2, Col 9"),
        ("a = (1;", "AutoScalingFormulaEvaluationError", "Line 1, Col 7"),
        ("a = 1 / 0", "AutoScalingFormulaEvaluationError", "Line 1, Col 7"),
        ("a = $ActiveTasks.GetSample(TimeInterval_Day, 70)", "InsufficientSampleData", "Line 1, Col 5"),
    ],
)
def test_a_formula_error_comes_inside_a_200_with_its_place(sim, service, formula, code, place):
    error = evaluate(sim, service, formula)["error"]
    assert error["code"] == code
    assert error["values"][0]["value"].partition(":")[0] == place


def test_a_formula_that_does_not_parse_cannot_be_enabled(service):
    refusal = service.refusal("POST", "/pools/p1/enableautoscale", {"autoScaleFormula": "a = = 1"})
    assert refusal == (400, "AutoScalingFormulaSyntaxError")

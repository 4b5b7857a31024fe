import pytest

from dashboard.simulator import SUCCESS
from dashboard.simulator.catalog import UBUNTU


def test_terminating_a_job_ends_running_tasks_and_leaves_queued_ones(sim, service):
    sim.add_tasks("j1", 5)
    service.do("POST", "/jobs/j1/terminate")
    assert service.refusal("POST", "/jobs/j1/terminate") == (409, "JobBeingTerminated")
    sim.clock.advance(600)
    counts = service.get("/jobs/j1/taskcounts")["taskCounts"]
    assert counts == {"active": 2, "running": 0, "completed": 3, "succeeded": 0, "failed": 3}
    assert service.refusal("POST", "/jobs/j1/tasks/t0/reactivate") == (409, "JobCompleted")


def test_only_force_ends_a_stuck_termination(sim, service):
    sim.jobs["j1"].terminate(stuck=True)
    sim.clock.advance(3600)
    assert sim.jobs["j1"].state == "terminating"
    service.do("POST", "/jobs/j1/terminate", force="true")
    assert sim.jobs["j1"].state == "completed"


def test_a_job_moves_to_another_pool_only_while_disabled(sim, service):
    sim.add_pool("big", slots=4)
    [task] = sim.add_tasks("j1", requiredSlots=4)
    move = {"poolInfo": {"poolId": "big"}}
    assert service("PATCH", "/jobs/j1", move).status_code == 409
    assert task.state == "active"
    service.do("POST", "/jobs/j1/disable", {"disableTasks": "requeue"})
    sim.clock.advance(2)
    service.do("PATCH", "/jobs/j1", move)
    service.do("POST", "/jobs/j1/enable")
    sim.clock.advance(2)
    assert task.node.pool.id == "big"


def test_priority_and_the_parallel_limit_share_out_slots(sim):
    with sim.timeline.moment():
        sim.add_tasks("j1", 5)
        urgent = sim.add_job("urgent", priority=10, maxParallelTasks=2)
        sim.add_tasks("urgent", 5)
    assert urgent.tasks.running == 2
    assert sim.jobs["j1"].tasks.running == 1


@pytest.mark.parametrize("depends", [{"taskIds": ["2"]}, {"taskIdRanges": [{"start": 1, "end": 3}]}])
def test_a_failed_parent_blocks_until_it_is_rerun(sim, service, depends):
    sim.add_tasks("j1", ids=["1", "3"])
    sim.add_tasks("j1", ids=["2"], exit_code=1, rerun=SUCCESS)
    [child] = sim.add_tasks("j1", dependsOn=depends)
    sim.clock.advance(600)
    assert child.state == "active"
    assert service.refusal("POST", "/jobs/j1/tasks/1/reactivate") == (409, "TaskSucceeded")
    service.do("POST", "/jobs/j1/tasks/2/reactivate")
    sim.clock.advance(121)
    assert child.result == "success"


def test_exit_conditions_can_satisfy_dependants(sim):
    sim.add_tasks(
        "j1", exit_code=3, exitConditions={"exitCodes": [{"code": 3, "exitOptions": {"dependencyAction": "satisfy"}}]}
    )
    [child] = sim.add_tasks("j1", dependsOn={"taskIds": ["t0"]})
    sim.clock.advance(61)
    assert child.state == "running"


def test_constraints_retry_and_cut_short(sim, service):
    [retried] = sim.add_tasks("j1", exit_code=1, constraints={"maxTaskRetryCount": 2})
    [slow] = sim.add_tasks("j1", seconds=9999)
    service.do("PUT", slow.url, {"constraints": {"maxWallClockTime": "PT2M"}})
    sim.clock.advance(181)
    assert retried.history.retries == 2
    assert retried.result == "failure"
    assert slow.outcome.code == "TaskEnded"


def test_a_collection_gives_a_result_for_each_task(sim, service):
    sim.faults.fail_task_add()
    tasks = [{"id": id, "commandLine": "true"} for id in ("unlucky", "a", "A", "not valid")]
    results = service.do("POST", "/jobs/j1/addtaskcollection", {"value": tasks}).json()["value"]
    statuses = {result["taskId"]: result["status"] for result in results}
    assert statuses == {"unlucky": "ServerError", "a": "Success", "A": "ClientError", "not valid": "ClientError"}
    huge = {"value": [{"id": "b", "commandLine": "x" * 2**21}]}
    assert service.refusal("POST", "/jobs/j1/addtaskcollection", huge) == (413, "RequestBodyTooLarge")


def test_failed_preparation_keeps_tasks_queued_with_no_task_error(sim, service):
    job = sim.add_job("j2", jobPreparationTask={"commandLine": "exit 4"})
    [task] = sim.add_tasks("j2")
    assert task.state == "preparing"
    sim.clock.advance(600)
    failed = "jobPreparationTaskExecutionInfo/result eq 'failure'"
    rows = service.get(f"{job.url}/jobpreparationandreleasetaskstatus", filter=failed)["value"]
    assert task.state == "active"
    assert len(rows) == 3
    directory = rows[0]["jobPreparationTaskExecutionInfo"]["taskRootDirectoryUrl"]
    assert service.do("GET", f"{directory}/stderr.txt").text == "exit status 4\n"
    assert service("GET", "/jobs/j1/jobpreparationandreleasetaskstatus").status_code == 409


def test_a_multi_instance_task_has_a_subtask_on_each_other_node(sim, service):
    together = {"numberOfInstances": 3, "coordinationCommandLine": "up"}
    [unscheduled] = sim.add_tasks("j1", multiInstanceSettings=together)
    sim.add_pool("mpi", 3, enableInterNodeCommunication=True)
    sim.add_job("j2", "mpi")
    [task] = sim.add_tasks("j2", multiInstanceSettings=together)
    subtasks = service.get(f"{task.url}/subtasksinfo")["value"]
    assert {task.node.id, *(each["nodeInfo"]["nodeId"] for each in subtasks)} == set(sim.pools["mpi"].nodes)
    assert unscheduled.state == "active"


def test_a_preparation_task_that_hangs_keeps_tasks_preparing_until_a_reboot(sim):
    sim.jobs["j1"].hang_preparation()
    [task] = sim.add_tasks("j1", seconds=60)
    sim.clock.advance(3600)
    assert task.state == "preparing"
    sim.jobs["j1"].preparation_hangs = False
    for node in sim.pools["p1"].nodes.all():
        node.reboot()
    sim.clock.advance(90)
    assert task.result == "success"


def test_an_auto_pool_lives_as_long_as_its_job_and_needs_quota(sim, service):
    pool = {
        "vmSize": "standard_d2s_v3",
        "virtualMachineConfiguration": UBUNTU.configuration(),
        "targetDedicatedNodes": 1,
    }
    job = {
        "poolInfo": {"autoPoolSpecification": {"poolLifetimeOption": "job", "pool": pool}},
        "jobManagerTask": {"id": "manager", "commandLine": "sleep 30"},
    }
    sim.quotas.pools = 2
    for id in ("first", "second"):
        service.do("POST", "/jobs", job | {"id": id})
    error = service.get("/jobs/second")["executionInfo"]["schedulingError"]
    assert len(sim.pools) == 2
    assert error["code"] == "AutoPoolCreationFailedWithQuotaReached"
    sim.clock.advance(60)
    assert list(sim.pools) == ["p1"]
    assert sim.jobs["first"].terminate_reason == "JMComplete"


def test_unfinished_jobs_use_up_the_job_quota(sim, service):
    sim.quotas.jobs = 1
    body = {"id": "j2", "poolInfo": {"poolId": "p1"}}
    assert service.refusal("POST", "/jobs", body) == (409, "ActiveJobAndScheduleQuotaReached")
    service.do("DELETE", "/jobs/j1")
    sim.clock.advance(5)
    service.do("POST", "/jobs", body)


def test_a_schedule_runs_one_job_at_a_time(sim, service):
    sim.add_schedule("busy", every=600, work=lambda job: sim.add_tasks(job.id))
    sim.add_schedule("held", every=600)
    sim.clock.advance(1300)
    assert service.ids("/jobschedules/busy/jobs") == ["busy:job-1", "busy:job-2", "busy:job-3"]
    assert service.ids("/jobschedules/held/jobs") == ["held:job-1"]
    service.do("POST", "/jobschedules/busy/disable")
    service.do("POST", "/jobschedules/held/terminate")
    sim.clock.advance(1300)
    assert sim.schedules["busy"].runs == 3
    assert service.get("/jobschedules/held")["state"] == "completed"
    service.do("POST", "/jobschedules/busy/enable")
    assert sim.schedules["busy"].runs == 4
    service.do("DELETE", "/jobschedules/busy")
    sim.clock.advance(5)
    assert list(sim.jobs) == ["j1", "held:job-1"]

from dashboard.triage.waiting.answer import why_waiting
from tests.triage.conftest import HOUR, MINUTE


def test_each_reason_to_wait_is_told_apart(azure, account, triage, later):
    def waiting(name, nodes=2, pool=None, job=None, tasks=None, **options):
        made = azure.pools[pool] if pool else azure.add_pool(name, nodes, **options)
        azure.add_job(name, made.id, **job or {})
        return made, lambda: azure.add_tasks(name, 5, **{"seconds": HOUR} | (tasks or {}))

    def on_every_node(name, change, **options):
        pool, queue = waiting(name, **options)
        for node in pool.nodes.all():
            change(node)
        queue()

    waiting("disabled", job={"state": "disabled"})[1]()
    azure.add_job("no-pool", "nowhere")
    azure.add_tasks("no-pool", 5)
    waiting("empty", 0)[1]()
    waiting("formula-says-0", 0, autoScaleFormula="$TargetDedicatedNodes = 0;")[1]()
    for name, fault in {
        "allocating": lambda pool: pool.stick_resize(4, 0),
        "quota": lambda pool: pool.fail_resize("AccountCoreQuotaReached", dedicated=4),
        "formula": lambda pool: pool.autoscale.enable("$TargetDedicatedNodes = $x;", "PT5M"),
    }.items():
        pool, queue = waiting(name, 0)
        fault(pool)
        queue()
    on_every_node("starting", lambda node: node.force_state("starting"))
    on_every_node("start-task", lambda node: node.fail_start_task(1, ""))
    on_every_node("unusable", lambda node: node.make_unusable(None))
    on_every_node("drained", lambda node: node.set_scheduling(False))
    on_every_node("preempted", lambda node: node.preempt(), nodes=0, spot=2)
    waiting("too-large", tasks={"requiredSlots": 2})[1]()
    waiting("fragments", 1, slots=4, tasks={"requiredSlots": 3})[1]()
    _, queue = waiting("parents", tasks={"dependsOn": {"taskIds": ["first"]}})
    azure.add_tasks("parents", ids=["first"], seconds=HOUR)
    queue()
    _, queue = waiting("preparation", job={"jobPreparationTask": {"commandLine": "fetch"}})
    azure.jobs["preparation"].fail_preparation(2, "")
    queue()
    waiting("limit", job={"maxParallelTasks": 1})[1]()
    waiting("ahead", job={"priority": 10})[1]()
    waiting("behind", pool="ahead")[1]()
    pool, queue = waiting("short")
    pool.fail_resize("AccountCoreQuotaReached", dedicated=9)
    queue()
    _, queue = waiting("riddle")
    azure.jobs["riddle"].dispatch = lambda pool: None
    queue()
    waiting("nothing-queued")
    later(4 * MINUTE)

    triage(several=True)

    said = {job.name: answer and answer.sentence for job in account.jobs.all() for answer in [why_waiting(job)]}
    assert said.pop("formula").startswith(
        "5 tasks are waiting because pool formula is held at 0 nodes, as its autoscale formula fails at line 1, column"
    )
    assert said.pop("riddle") == "5 tasks are waiting, and nothing that Batchdeck checked explains why."
    assert said.pop("nothing-queued") is None
    assert {name: sentence.replace(" tasks are waiting because", ":") for name, sentence in said.items()} == {
        "disabled": "5: the job is disabled.",
        "no-pool": "5: pool nowhere does not exist.",
        "empty": "5: pool empty has no nodes, and nobody has asked for any.",
        "formula-says-0": "5: pool formula-says-0 has no nodes, and its autoscale formula asks for none.",
        "allocating": "5: pool allocating is still getting its nodes, with 0 of 4 nodes so far.",
        "quota": "5: pool quota stopped at 0 of 4 nodes: it hit the account's quota of dedicated cores.",
        "starting": "5: both nodes of pool starting are still starting.",
        "start-task": "5: both nodes of pool start-task failed their start task.",
        "unusable": "5: both nodes of pool unusable are unusable.",
        "drained": "5: both nodes of pool drained are drained.",
        "preempted": "5: both nodes of pool preempted were preempted.",
        "too-large": "5: they need 2 slots, and a node of pool too-large has only 1.",
        "fragments": "4: a task needs 3 slots on one node, and no node of pool fragments has more than 1 free.",
        "parents": "5: they depend on tasks that have not finished.",
        "preparation": "5: the job's preparation task failed on both nodes: exit code 2.",
        "limit": "4: the job may run only 1 task at once (maxParallelTasks), and has reached that.",
        "ahead": "3: both slots of pool ahead are in use by the job's own tasks.",
        "behind": "5: both slots of pool ahead are in use by job ahead (2 running, higher priority).",
        "short": "3: both slots of pool short are in use by the job's own tasks, while pool short stopped at 2 of 9 "
        "nodes: it hit the account's quota of dedicated cores.",
    }


def test_before_the_first_pass_it_says_what_it_has_not_checked(azure, account, sync, api_as):
    azure.add_pool("p1", 0)
    azure.add_job("j1")
    azure.add_tasks("j1", 1, requiredSlots=2)
    sync()

    answer = api_as("viewer").get("/api/v1/accounts/prod/jobs/j1/waiting/").json()

    assert answer["reason"] == "empty"
    verdicts = {check["topic"]: check["verdict"] for check in answer["checks"]}
    assert (verdicts["Job"], verdicts["Task size"], verdicts["Pool size"]) == ("clear", "unchecked", "cause")


def test_two_reasons_that_each_explain_a_part_are_both_given(azure, account, triage):
    azure.add_pool("p1", 2)
    azure.add_job("j1", ago=HOUR)
    azure.add_tasks("j1", 1, ago=HOUR, requiredSlots=4)
    azure.add_tasks("j1", 1, ago=HOUR, dependsOn={"taskIds": ["missing"]})
    triage(several=True)
    said = why_waiting(account.jobs.get()).sentence
    assert "4 slots" in said
    assert "depends on task missing" in said

"""An account with the longest ids and errors that Azure allows, and something for every page to show."""

import math
from pathlib import Path

POOL, WINDOWS_POOL, JOB, SCHEDULE, TASK = (
    kind.ljust(64, "W") for kind in ("pool_", "windows_", "job_", "schedule_", "task_")
)
LONG_ERROR = f"The subnet /subscriptions/{'0123456789abcdef' * 12}/subnets/batch has no address left. " * 3
_WINDOWS = {
    "imageReference": {"publisher": "microsoftwindowsserver", "offer": "windowsserver", "sku": "2022-datacenter"},
    "nodeAgentSKUId": "batch.node.windows amd64",
}
_PICTURE = Path(__file__).parents[2] / "docs" / "overview.png"


def plant(azure, many_nodes):
    pool = azure.add_pool(POOL, dedicated=7, spot=1, displayName="A long name " * 12, ago=7200)
    pool.nodes.all()[0].make_unusable(message=LONG_ERROR, ago=3600)
    pool.nodes.all()[1].fail_start_task(1, LONG_ERROR, ago=3600)
    pool.fail_resize("AllocationFailed", dedicated=20, Reason=LONG_ERROR, ago=3600)
    azure.add_pool(WINDOWS_POOL, virtualMachineConfiguration=_WINDOWS, enableInterNodeCommunication=True, ago=7200)
    for node in azure.add_pool("huge", dedicated=many_nodes, ago=7200).nodes.all()[::100]:
        node.make_unusable(ago=600)

    azure.add_job(JOB, pool=POOL, jobPreparationTask={"commandLine": "prepare"}, ago=7200)
    azure.add_tasks(JOB, 3, prefix="done", state="completed", ago=600)
    failed = [TASK, *(f"{number}{TASK[1:]}" for number in range(5))]
    azure.add_tasks(JOB, 6, ids=failed, state="completed", exit_code=137, stderr=LONG_ERROR, ago=300)
    azure.jobs[JOB].tasks[TASK].write_file("wd/frame.png", _PICTURE.read_bytes())
    azure.add_tasks(JOB, 8, seconds=math.inf, ago=60)

    azure.add_job("mpi", pool=WINDOWS_POOL)
    together = {"numberOfInstances": 3, "coordinationCommandLine": "start"}
    azure.add_tasks("mpi", seconds=math.inf, multiInstanceSettings=together)
    azure.add_schedule(SCHEDULE, pool=POOL)
    azure.add_application("application_".ljust(64, "W"))
    azure.clock.advance(5)

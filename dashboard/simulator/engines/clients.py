"""How each engine names, shapes and tidies its pools, jobs and tasks."""

import math
import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from dashboard.simulator import catalog
from dashboard.simulator.engines.engine import Engine
from dashboard.simulator.engines.plans import Step
from dashboard.simulator.formats import Json, pairs
from dashboard.simulator.model.job import Job
from dashboard.simulator.model.outcome import Outcome
from dashboard.simulator.model.pool import Pool
from dashboard.simulator.model.task import Task

STORAGE = "https://larkspurdata.blob.core.windows.net"
_LARGE, _SMALL = catalog.vm_size("Standard_E16ds_v5"), catalog.vm_size("Standard_D4s_v5")
_INSTALL_TOOLS = {"commandLine": "/bin/bash -c './install-tools.sh'"}


def _node_for_each_task(target: str, most: int, when_empty: str) -> Json:
    """Return the properties of a pool that scales with its pending tasks, and lets them finish."""
    formula = (
        "pending = max($PendingTasks.GetSample(1));\n"
        f"{target} = min({most}, pending > 0 ? pending : {when_empty});\n"
        "$NodeDeallocationOption = taskcompletion;"
    )
    return {"autoScaleFormula": formula, "autoScaleEvaluationInterval": "PT5M", "startTask": _INSTALL_TOOLS}


class Nextflow(Engine):
    """A job for each process, open until the run ends. Successes are deleted, and all output goes to stdout."""

    deletes: tuple[str, ...] = ("success",)
    # The storage container that has its tasks' folders.
    work_folder = "work"

    def make_pool(self, nodes: int) -> Pool:
        scaling = _node_for_each_task("$TargetDedicatedNodes", nodes, "$TargetDedicatedNodes / 2")
        id = f"nf-pool-{self.random_hex(32)}-{_LARGE.name}"
        return self.account.add_pool(id, 1, slots=_LARGE.cores, vm_size=_LARGE.name, **scaling)

    @cached_property
    def by_process(self) -> dict[str, Job]:
        return {}

    def job_for(self, step: Step) -> Job:
        if step.kind not in self.by_process:
            process = re.sub(r"[^\w-]+", "_", step.kind)
            self.by_process[step.kind] = self.new_job(f"job-{self.random_hex(20)}-{process}"[:62])
        return self.by_process[step.kind]

    def describe(self, step: Step, outcome: Outcome) -> Json:
        digest, size = self.random_hex(32), self.pool.size
        folder = f"{digest[:2]}/{digest[2:]}"
        uploads = [
            {
                "filePattern": name,
                "destination": {
                    "container": {
                        "containerUrl": f"{STORAGE}/{self.work_folder}?sv=2024-11-04&sp=rw&sig=demo",
                        "path": f"{folder}/{name}",
                    }
                },
                "uploadOptions": {"uploadCondition": "TaskCompletion"},
            }
            for name in (".command.log", ".command.err", ".command.trace")
        ]
        return {
            "ids": [f"nf-{digest}"],
            "commandLine": "bash -o pipefail -c 'bash .command.run 2>&1 | tee .command.log'",
            "requiredSlots": min(
                self.pool.slots, max(step.cores, math.ceil(step.memory_gb * size.cores / size.memory_gb))
            ),
            "outputFiles": uploads,
            "outcome": replace(outcome, stderr="", stdout=outcome.stdout + outcome.stderr),
            "stdout": f"Staging the inputs of {step.id}\nRunning {step.kind}\nDone\n",
        }

    def clean_up(self) -> None:
        for job in self.jobs:
            job.props["onAllTasksComplete"] = "terminatejob"
            job.check_progress()


class Tes(Engine):
    """Cromwell through TES: one job, named after its pool and never closed. Every task is deleted, failures too."""

    deletes: tuple[str, ...] = ("success", "failure")

    def make_pool(self, nodes: int) -> Pool:
        id = f"TES-genomics-D4s_v5-{self.random_hex(24)}-{self.random_hex(8)}"
        scaling = _node_for_each_task("$TargetLowPriorityNodes", nodes, "0")
        metadata = pairs({"CoA-TES-Metadata": '{"HostName":"genomics"}'})
        return self.account.add_pool(id, 0, 1, vm_size=_SMALL.name, metadata=metadata, **scaling)

    def job_for(self, step: Step) -> Job:
        return self.only_job(self.pool.id)

    def describe(self, step: Step, outcome: Outcome) -> Json:
        id = f"{self.random_hex(8)}_{self.random_hex(32)}-1"
        return {"ids": [id], "commandLine": f"./tes-runner -i {STORAGE}/tes-internal/tasks/{id}/runner-task.json"}


class DataFactory(Engine):
    """One everlasting job, with a task for each activity run. Only their command lines tell the activities apart."""

    def make_pool(self, nodes: int) -> Pool:
        return self.account.add_pool("data-factory", nodes, vm_size=_SMALL.name, startTask=_INSTALL_TOOLS)

    def job_for(self, step: Step) -> Job:
        return self.only_job(f"adfv2-{self.pool.id}")

    def describe(self, step: Step, outcome: Outcome) -> Json:
        return {"ids": [self.account.new_guid()], "commandLine": f"python3 {step.kind}.py"}


class Snakemake(Engine):
    """One job, whose tasks have their rule as display name. The job is deleted at the end, with a pool that it made."""

    _made_pool = False

    @cached_property
    def _began(self) -> str:
        return f"{datetime.fromtimestamp(self.account.timeline.now, UTC):%Y-%m-%dT%H-%M-%S}"

    def make_pool(self, nodes: int) -> Pool:
        self._made_pool = True
        return self.account.add_pool(f"snakepool-{self._began}", nodes, vm_size=_SMALL.name, startTask=_INSTALL_TOOLS)

    def job_for(self, step: Step) -> Job:
        return self.only_job(f"snakejob-{self._began}")

    def describe(self, step: Step, outcome: Outcome) -> Json:
        log = (
            f"Building DAG of jobs...\nrule {step.kind}:\n    output: results/{step.id}.out\n{outcome.stderr}"
            f"Error in rule {step.kind}:\n    jobid: 0\n    output: results/{step.id}.out\n"
            "Shutting down, this might take some time.\n"
            "Exiting because a job execution failed. Look above for error message\n"
        )
        return {
            "ids": [self.account.new_guid()],
            "displayName": step.kind,
            "commandLine": f"/bin/bash -c 'python -m snakemake --target-jobs {step.id} --mode remote'",
            "outcome": replace(outcome, stderr=log) if outcome.exit_code else outcome,
        }

    def clean_up(self) -> None:
        for job in self.jobs:
            job.delete()
        if self._made_pool:
            self.pool.delete()


class Airflow(Engine):
    """A job of one task for each operator run, which is terminated once that task has ended, however it ended."""

    def make_pool(self, nodes: int) -> Pool:
        return self.account.add_pool("airflow", nodes, vm_size=_SMALL.name, startTask=_INSTALL_TOOLS)

    def job_for(self, step: Step) -> Job:
        return self.new_job(f"{step.kind}-{self.random_hex(8)}")

    def describe(self, step: Step, outcome: Outcome) -> Json:
        return {"ids": [step.kind], "commandLine": f"python3 {step.kind}.py"}

    def task_read(self, task: Task) -> None:
        self.account.jobs[task.job.id].terminate()

"""The company's research account."""

from dashboard.simulator import catalog
from dashboard.simulator.account import Account
from dashboard.simulator.engines import Nextflow, Step, sequencing
from dashboard.simulator.formats import HOUR, MINUTE, Json
from dashboard.simulator.load import Load
from dashboard.simulator.model.base import AccountQuotas
from dashboard.simulator.model.outcome import SUCCESS, Outcome
from dashboard.simulator.scenarios.workloads import keep_busy, program, queue_formula, standard_pool

_FAILED_SAMPLES = {
    "TRIM_READS_3": Outcome(1, "gzip: S0003_R2.fastq.gz: unexpected end of file\n"),
    "TRIM_READS_9": Outcome(1, 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n'),
}


def build(account: Account) -> None:
    account.quotas = AccountQuotas(1500, 2000, pools=20, jobs=100)
    account.add_application("bwa-mem2", ["2.2.1"], displayName="BWA-MEM2")
    account.add_application("openfoam", ["2312", "2406"], displayName="OpenFOAM")
    for part in (_genomics, _training, _fluids, _docking, _variant_calling):
        part(account)
    standard_pool(account, "sandbox", "Scratch pool", "platform", "Standard_D2s_v5", dedicated=0)
    account.loads["sandbox"] = Load("Empty unless someone is trying something", 0, 0, scales=True)


def _genomics(account: Account) -> None:
    """Add a pool whose Spot nodes are mostly preempted for a few hours while work waits. Dedicated nodes cure it."""
    machine: Json = {"dedicated": 4, "spot": 60, "package": "bwa-mem2"}
    pool = standard_pool(account, "genomics-spot", "Read alignment", "genomics", "Standard_E16ds_v5", **machine)
    load = Load("Sequencers deliver around the clock; cohort studies fill the rest", 0.1, 0.2, 6, 1.0, 360)
    keep_busy(account, pool, "sequencer-qc", "lane-", "./qc.sh --run latest", "reads", load)
    align = program("bwa-mem2 mem -t 16 GRCh38.fa reads_1.fq reads_2.fq", "reads", 600)
    job = account.add_job("cohort-7-alignment", pool.id, onAllTasksComplete="terminatejob", ago=3 * HOUR)
    account.add_tasks(job.id, 600, prefix="sample-", state="completed", over=2.5 * HOUR, **align)
    account.add_tasks(job.id, 1800, prefix="sample-", ago=2.8 * HOUR, **align)

    def evict() -> None:
        for number, node in enumerate(pool.nodes.all()[20:]):
            node.preempt(seconds=4 * HOUR + number * MINUTE)

    account.timeline.after(20 * MINUTE, evict)


def _training(account: Account) -> None:
    """Add a pool that a misspelt variable keeps at two nodes. The correct formula grows it."""
    machine: Json = {"dedicated": 2, "image": catalog.UBUNTU_HPC}
    pool = standard_pool(account, "ml-training", "Model training", "ml", "Standard_NC24ads_A100_v4", **machine)
    account.loads[pool.id] = Load("Sweeps start in working hours", 0.2, 1.0, 14, 0.4, 1500, 0.03, scales=True)
    formula = queue_formula("$TargetDedicatedNodes", 0, 8).replace("ceil($tasks", "ceil($task")
    pool.autoscale.enable(formula, "PT5M", ago=HOUR)
    job = account.add_job("ranker-sweep-31", pool.id, onAllTasksComplete="terminatejob", ago=2 * HOUR)
    train = program("python3 train.py --config sweep.yaml", "steps", 1500, 0)
    account.add_tasks(job.id, 8, prefix="trial-", state="completed", over=1.5 * HOUR, **train)
    account.add_tasks(job.id, 120, prefix="trial-", ago=1.9 * HOUR, **train)


def _fluids(account: Account) -> None:
    """Add healthy multi-instance work, on an image whose support ends soon."""
    machine: Json = {
        "dedicated": 4,
        "image": catalog.ALMA_8,
        "package": "openfoam",
        "enableInterNodeCommunication": True,
    }
    pool = standard_pool(account, "cfd-mpi", "Fluid dynamics", "engineering", "Standard_HB120rs_v3", **machine)
    account.loads[pool.id] = Load("One long solver run after another", 0.9, 1.0, task_seconds=2400, failure_rate=0)
    solve = program("mpirun -np 480 simpleFoam -parallel", "iterations", 2400, 0)
    job = account.add_job("duct-flow-study", pool.id, onAllTasksComplete="terminatejob")
    settings = {"numberOfInstances": 4, "coordinationCommandLine": "./start-fabric.sh"}
    account.add_tasks(job.id, 160, prefix="case-", multiInstanceSettings=settings, **solve)


def _docking(account: Account) -> None:
    scaling: Json = {"dedicated": 0, "spot": 30, "autoScaleFormula": queue_formula("$TargetLowPriorityNodes", 10, 40)}
    pool = standard_pool(account, "docking", "Ligand screening", "chemistry", "Standard_F16s_v2", **scaling)
    load = Load("Screens libraries on Spot nodes, most at night", 0.4, 0.8, 3, 1.0, 200, scales=True)
    keep_busy(account, pool, "screen-ligands", "library-", "vina --config screen.txt", "poses", load)
    job = account.add_job("kinase-panel-rescore", pool.id, ago=6 * HOUR)
    rescore = program("vina --score_only --config panel.txt", "poses", 200, 0)
    account.add_tasks(job.id, 400, prefix="ligand-", state="completed", ago=5 * HOUR, over=50 * MINUTE, **rescore)
    job.terminate("AllTasksComplete", ago=5 * HOUR)


def _variant_calling(account: Account) -> None:
    """Add a healthy Nextflow run of several hours, which goes on without two samples."""

    def outcome(step: Step) -> Outcome:
        return _FAILED_SAMPLES.get(step.id, SUCCESS)

    run = Nextflow(account, sequencing(96, every=3 * MINUTE), nodes=12)
    run.outcome = outcome
    account.loads[run.pool.id] = Load("Nextflow scales it with each run", 0.2, 0.9, task_seconds=900, scales=True)

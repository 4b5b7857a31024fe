"""Jobs, and the schedules that make them."""

from datetime import timedelta

from dashboard.actions.exports import definition
from dashboard.actions.parameters import Count, Duration, Id, Text, Time, make_serializer, one_of
from dashboard.actions.serializers.common import (
    COMMAND,
    DISPLAY_NAME,
    DURATION,
    FLAG,
    METADATA,
    NAME,
    RETRIES,
    SETTINGS,
    exactly_one,
    has_command,
)
from dashboard.actions.serializers.pools import AutoPool
from dashboard.actions.serializers.tasks import CONSTRAINTS, SCHEDULED

_AutoPool = make_serializer(
    "AutoPoolSpecification",
    "poolLifetimeOption",
    autoPoolIdPrefix=Text(max_length=20),
    poolLifetimeOption=one_of("jobschedule job"),
    keepAlive=FLAG,
    pool=AutoPool,
)
_PoolInfo = make_serializer(
    "PoolInfo", "", exactly_one("poolId", "autoPoolSpecification"), poolId=NAME, autoPoolSpecification=_AutoPool
)
_Manager = make_serializer(
    "JobManagerTask",
    "id commandLine",
    has_command,
    **SCHEDULED,
    killJobOnCompletion=FLAG,
    runExclusive=FLAG,
    allowLowPriorityNode=FLAG,
)
_Preparation = make_serializer(
    "JobPreparationTask",
    "commandLine",
    has_command,
    **COMMAND,
    id=Id(),
    constraints=CONSTRAINTS,
    waitForSuccess=FLAG,
    rerunOnNodeRebootAfterSuccess=FLAG,
)
_Release = make_serializer(
    "JobReleaseTask", "commandLine", has_command, **COMMAND, id=Id(), maxWallClockTime=DURATION, retentionTime=DURATION
)

_CHANGEABLE = {
    "priority": Count(min_value=-1000, max_value=1000),
    "maxParallelTasks": Count(min_value=-1),
    "allowTaskPreemption": FLAG,
    "onAllTasksComplete": one_of("noaction terminatejob"),
    "constraints": make_serializer("JobConstraints", maxWallClockTime=DURATION, maxTaskRetryCount=RETRIES),
    "poolInfo": _PoolInfo,
    "metadata": METADATA,
}
_NETWORK = make_serializer("JobNetwork", "subnetId", subnetId=NAME, skipWithdrawFromVNet=FLAG)
_JOB = _CHANGEABLE | {
    "displayName": DISPLAY_NAME,
    "usesTaskDependencies": FLAG,
    "onTaskFailure": one_of("noaction performexitoptionsjobaction"),
    "networkConfiguration": _NETWORK,
    "jobManagerTask": _Manager,
    "jobPreparationTask": _Preparation,
    "jobReleaseTask": _Release,
    "commonEnvironmentSettings": SETTINGS,
}

NewJob = definition(make_serializer("NewJob", "id poolInfo", id=Id(), **_JOB))
JobChanges = make_serializer("JobChanges", **_CHANGEABLE, networkConfiguration=_NETWORK)
JobProperties = make_serializer("JobProperties", "poolInfo", **_CHANGEABLE)

_A_MINUTE_OR_MORE = Duration(shortest=timedelta(minutes=1))
_SCHEDULE = {
    "schedule": make_serializer(
        "Recurrence",
        doNotRunUntil=Time(),
        doNotRunAfter=Time(),
        startWindow=_A_MINUTE_OR_MORE,
        recurrenceInterval=_A_MINUTE_OR_MORE,
    ),
    "jobSpecification": make_serializer("JobSpecification", "poolInfo", **_JOB),
    "metadata": METADATA,
}

NewSchedule = definition(
    make_serializer("NewSchedule", "id schedule jobSpecification", id=Id(), displayName=DISPLAY_NAME, **_SCHEDULE)
)
ScheduleChanges = make_serializer("ScheduleChanges", **_SCHEDULE)
ScheduleProperties = make_serializer("ScheduleProperties", "schedule jobSpecification", **_SCHEDULE)

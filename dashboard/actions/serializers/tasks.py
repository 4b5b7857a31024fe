from dashboard.actions.exports import definition
from dashboard.actions.parameters import Count, Id, Many, make_serializer, one_of
from dashboard.actions.serializers.common import (
    COMMAND,
    COUNT,
    DISPLAY_NAME,
    DURATION,
    IDENTITY,
    NAME,
    NAMES,
    RESOURCE_FILES,
    RETRIES,
    SETTINGS,
    TEXT,
    Package,
    has_command,
)

CONSTRAINTS = make_serializer(
    "TaskConstraints", maxWallClockTime=DURATION, retentionTime=DURATION, maxTaskRetryCount=RETRIES
)

_Container = make_serializer(
    "OutputContainer", "containerUrl", path=TEXT, containerUrl=NAME, identityReference=IDENTITY, uploadHeaders=SETTINGS
)
_Upload = make_serializer(
    "UploadOptions", "uploadCondition", uploadCondition=one_of("tasksuccess taskfailure taskcompletion")
)
_OutputFile = make_serializer(
    "OutputFile",
    "filePattern destination uploadOptions",
    filePattern=NAME,
    destination=make_serializer("OutputDestination", container=_Container),
    uploadOptions=_Upload,
)
_EXIT_CODE = Count(min_value=-(2**31))
_EXIT = make_serializer(
    "ExitOptions", jobAction=one_of("none disable terminate"), dependencyAction=one_of("satisfy block")
)
_ExitConditions = make_serializer(
    "ExitConditions",
    exitCodes=Many(make_serializer("ExitCode", "code exitOptions", code=_EXIT_CODE, exitOptions=_EXIT)),
    exitCodeRanges=Many(
        make_serializer("ExitCodeRange", "start end exitOptions", start=_EXIT_CODE, end=_EXIT_CODE, exitOptions=_EXIT)
    ),
    preProcessingError=_EXIT,
    fileUploadError=_EXIT,
    default=_EXIT,
)
_MultiInstance = make_serializer(
    "MultiInstanceSettings",
    "coordinationCommandLine",
    numberOfInstances=COUNT,
    coordinationCommandLine=TEXT,
    commonResourceFiles=RESOURCE_FILES,
)
_IdRange = make_serializer("TaskIdRange", "start end", start=COUNT, end=COUNT)

# What a job's manager task shares with its other tasks.
SCHEDULED = COMMAND | {
    "id": Id(),
    "displayName": DISPLAY_NAME,
    "outputFiles": Many(_OutputFile),
    "constraints": CONSTRAINTS,
    "requiredSlots": Count(min_value=1, max_value=256),
    "applicationPackageReferences": Many(Package),
    "authenticationTokenSettings": make_serializer("TokenSettings", access=Many(one_of("job"))),
}

_Task = make_serializer(
    "NewTask",
    "id commandLine",
    has_command,
    **SCHEDULED,
    exitConditions=_ExitConditions,
    affinityInfo=make_serializer("Affinity", "affinityId", affinityId=NAME),
    multiInstanceSettings=_MultiInstance,
    dependsOn=make_serializer("TaskDependencies", taskIds=NAMES, taskIdRanges=Many(_IdRange)),
)
NewTask = definition(_Task)
TaskChanges = make_serializer("TaskChanges", constraints=CONSTRAINTS)

from datetime import timedelta

from rest_framework.serializers import ValidationError

from dashboard.actions.exports import definition
from dashboard.actions.parameters import Count, Duration, Id, Many, Text, Values, make_serializer, one_of
from dashboard.actions.serializers.common import (
    ANYTHING,
    COMMAND,
    COUNT,
    DISPLAY_NAME,
    DURATION,
    FLAG,
    METADATA,
    NAME,
    RETRIES,
    TEXT,
    Package,
    has_command,
)
from dashboard.actions.serializers.machines import Machine, Mount, Network

DEDICATED, SPOT = "targetDedicatedNodes", "targetLowPriorityNodes"
FORMULA, INTERVAL = "autoScaleFormula", "autoScaleEvaluationInterval"
MAX_FORMULA_BYTES = 8192

RESIZE_TIMEOUT = Duration(
    shortest=timedelta(minutes=5), label="Give up after", help_text="Such as 15 min, the default."
)
EVALUATION_INTERVAL = Duration(
    shortest=timedelta(minutes=5),
    longest=timedelta(hours=168),
    label="Evaluate every",
    help_text="From 5 min to 168 h. The default is 15 min.",
)


def _fits(formula: str) -> None:
    if len(formula.encode(errors="replace")) > MAX_FORMULA_BYTES:
        raise ValidationError("Azure takes a formula of at most 8 KB.")


FORMULA_TEXT = Text(label="Formula", style={"rows": 9}, validators=[_fits])


def _sized_one_way(pool: Values) -> None:
    if pool.get("enableAutoScale"):
        errors = {name: ["Leave it out when autoscale is on."] for name in (DEDICATED, SPOT) if name in pool}
        errors |= {} if FORMULA in pool else {FORMULA: ["Autoscale needs a formula."]}
    else:
        errors = {name: ["It needs autoscale on (enableAutoScale)."] for name in (FORMULA, INTERVAL) if name in pool}
    if errors:
        raise ValidationError(errors)


def _has_machines(pool: Values) -> None:
    if "vmSkuProfile" in pool and pool.get("vmSize", "").lower() != "mix":
        raise ValidationError({"vmSize": ["With vmSkuProfile, Azure needs it to be Mix."]})
    if "vmSize" not in pool:
        raise ValidationError({"vmSize": ["This is required."]})
    if "virtualMachineConfiguration" not in pool:
        raise ValidationError({"virtualMachineConfiguration": ["Choose an image."]})


_PERCENT = Count(max_value=100)
_User = make_serializer(
    "UserAccount",
    "name password",
    name=NAME,
    password=NAME,
    elevationLevel=one_of("nonadmin admin"),
    linuxUserConfiguration=make_serializer("LinuxUser", uid=COUNT, gid=COUNT, sshPrivateKey=TEXT),
    windowsUserConfiguration=make_serializer("WindowsUser", loginMode=one_of("batch interactive")),
)
_Upgrades = make_serializer(
    "UpgradePolicy",
    "mode",
    mode=one_of("automatic manual rolling"),
    automaticOSUpgradePolicy=make_serializer(
        "AutomaticUpgrades",
        disableAutomaticRollback=FLAG,
        enableAutomaticOSUpgrade=FLAG,
        useRollingUpgradePolicy=FLAG,
        osRollingUpgradeDeferral=FLAG,
    ),
    rollingUpgradePolicy=make_serializer(
        "RollingUpgrades",
        enableCrossZoneUpgrade=FLAG,
        maxBatchInstancePercent=_PERCENT,
        maxUnhealthyInstancePercent=_PERCENT,
        maxUnhealthyUpgradedInstancePercent=_PERCENT,
        pauseTimeBetweenBatches=DURATION,
        prioritizeUnhealthyInstances=FLAG,
        rollbackFailedInstancesOnPolicyBreach=FLAG,
    ),
)
_Certificate = make_serializer(
    "CertificateReference",
    "thumbprint thumbprintAlgorithm",
    thumbprint=NAME,
    thumbprintAlgorithm=NAME,
    storeLocation=one_of("currentuser localmachine"),
    storeName=TEXT,
    visibility=Many(one_of("starttask task remoteuser")),
)

ANY_TIME = {
    "startTask": make_serializer(
        "StartTask", "commandLine", has_command, **COMMAND, maxTaskRetryCount=RETRIES, waitForSuccess=FLAG
    ),
    "certificateReferences": Many(_Certificate),
    "applicationPackageReferences": Many(Package, max_length=10),
    "metadata": METADATA,
    "targetNodeCommunicationMode": one_of("default classic simplified"),
}
# Azure changes these only while the pool has no nodes.
WHILE_EMPTY = {
    "displayName": DISPLAY_NAME,
    "vmSize": NAME,
    "vmSkuProfile": ANYTHING,
    "virtualMachineConfiguration": Machine,
    "taskSlotsPerNode": Count(min_value=1, max_value=256),
    "taskSchedulingPolicy": make_serializer(
        "TaskSchedulingPolicy", "nodeFillType", nodeFillType=one_of("spread pack"), jobDefaultOrder=NAME
    ),
    "enableInterNodeCommunication": FLAG,
    "networkConfiguration": Network,
    "userAccounts": Many(_User),
    "mountConfiguration": Many(Mount),
    "upgradePolicy": _Upgrades,
    "resourceTags": ANYTHING,
}
_POOL = {
    **ANY_TIME,
    **WHILE_EMPTY,
    DEDICATED: COUNT,
    SPOT: COUNT,
    "resizeTimeout": RESIZE_TIMEOUT,
    "enableAutoScale": FLAG,
    FORMULA: FORMULA_TEXT,
    INTERVAL: EVALUATION_INTERVAL,
}

AutoPool = make_serializer("AutoPoolDefinition", "", _sized_one_way, _has_machines, **_POOL)
NewPool = definition(make_serializer("NewPool", "id", _sized_one_way, _has_machines, id=Id(), **_POOL))
PoolChanges = make_serializer("PoolChanges", **ANY_TIME, **WHILE_EMPTY)
PoolProperties = make_serializer("PoolProperties", **ANY_TIME)

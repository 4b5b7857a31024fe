"""Parts that several kinds of resource have."""

from collections.abc import Callable

from rest_framework.serializers import JSONField, ValidationError

from dashboard.actions.parameters import Count, Duration, Flag, Many, Text, Values, make_serializer, one_of
from dashboard.base.words import listed

TEXT, FLAG, COUNT, DURATION = Text(allow_blank=True), Flag(), Count(), Duration()
NAME = Text()
NAMES = Many(NAME)
DISPLAY_NAME = Text(allow_blank=True, max_length=1024)
RETRIES = Count(min_value=-1)
# Passed on for Azure to judge.
ANYTHING = JSONField()


def exactly_one(*names: str) -> Callable[[Values], None]:
    def rule(values: Values) -> None:
        if sum(name in values for name in names) != 1:
            raise ValidationError(f"Give exactly one of {listed(names)}.")

    return rule


def has_command(task: Values) -> None:
    """An empty command line runs a container's own entry point. Without a container it runs nothing."""
    if task.get("commandLine") == "" and "containerSettings" not in task:
        raise ValidationError({"commandLine": ["Give a command. Only a task with containerSettings may have none."]})


def _user_has_password(registry: Values) -> None:
    if registry.get("username") and not registry.get("password"):
        raise ValidationError({"password": ["A user name needs its password."]})


IDENTITY = make_serializer("IdentityReference", resourceId=TEXT)
METADATA = Many(make_serializer("MetadataItem", "name value", name=NAME, value=TEXT))
SETTINGS = Many(make_serializer("NamedValue", "name", name=NAME, value=TEXT))
Package = make_serializer("PackageReference", "applicationId", applicationId=NAME, version=TEXT)
Registry = make_serializer(
    "ContainerRegistry",
    "",
    _user_has_password,
    username=TEXT,
    password=TEXT,
    registryServer=TEXT,
    identityReference=IDENTITY,
)
RESOURCE_FILES = Many(
    make_serializer(
        "ResourceFile",
        "",
        exactly_one("httpUrl", "storageContainerUrl", "autoStorageContainerName"),
        autoStorageContainerName=NAME,
        storageContainerUrl=NAME,
        httpUrl=NAME,
        blobPrefix=TEXT,
        filePath=TEXT,
        fileMode=TEXT,
        identityReference=IDENTITY,
    )
)
_BindMount = make_serializer(
    "BindMount", source=one_of("Shared Startup VfsMounts Task JobPrep Applications"), isReadOnly=FLAG
)
_AutoUser = make_serializer("AutoUser", scope=one_of("task pool"), elevationLevel=one_of("nonadmin admin"))

# What every kind of task has.
COMMAND = {
    "commandLine": TEXT,
    "containerSettings": make_serializer(
        "ContainerSettings",
        "imageName",
        containerRunOptions=TEXT,
        imageName=NAME,
        registry=Registry,
        workingDirectory=one_of("taskWorkingDirectory containerImageDefault"),
        containerHostBatchBindMounts=Many(_BindMount),
    ),
    "resourceFiles": RESOURCE_FILES,
    "environmentSettings": SETTINGS,
    "userIdentity": make_serializer("UserIdentity", username=TEXT, autoUser=_AutoUser),
}

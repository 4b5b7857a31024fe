"""Removes secrets from what Azure sent. Text is kept by allow-list, and scrubbed even then."""

import re
from collections.abc import Callable
from typing import Any

from dashboard.base.words import HIDDEN
from dashboard.batch.scrubbing import is_secret_name, scrub

MAX_TEXT_LENGTH = 16_384
MAX_DEPTH = 24

# Text under these names is configuration or state that any viewer may see.
_PUBLIC = frozenset(
    """access accountName affinityId allocationState applicationId applicationLicenses autoPoolIdPrefix
    autoScaleEvaluationInterval autoScaleFormula caching category certificateFormat code communityGalleryImageId
    containerImageNames currentNodeCommunicationMode currentOSVersion dependencyAction disableTasks diskReadIOps
    diskWriteIOps displayName dynamicVNetAssignmentScope eTag elevationLevel exactVersion id imageName ipAddress
    ipAddressIds ipFamilies ipv6Address jobAction jobDefaultOrder jobId lastModified licenseType loginMode message
    mode name nodeAgentSKUId nodeFillType nodeId nodeList numFailedTasks numSucceededTasks numTaskRetries offer
    onAllTasksComplete onTaskFailure osFamily osVersion doNotRunAfter doNotRunUntil pauseTimeBetweenBatches
    placement policy poolId poolLifetimeOption previousState protocol provision provisionAfterExtensions publicFQDN
    publicIPAddress publisher readIOps recurrenceInterval registryServer relativeMountPath resizeTimeout resourceId
    result results scaleSetVmResourceId schedulingState scope securityEncryptionType securityType
    sharedGalleryImageId sku sourceAddressPrefix sourcePortRanges startWindow state storageAccountType storeLocation
    storeName subnetId targetNodeCommunicationMode targetOSVersion targets taskId taskIds taskState terminateReason
    thumbprint thumbprintAlgorithm timestamp type typeHandlerVersion uploadCondition version virtualMachineImageId
    visibility vmSize workload writeIOps""".split()  # noqa: SIM905
)
# Never kept, for anyone, whatever lies under them.
_SECRET = re.compile(
    r"(?i)password|secret|credential|(?<!auth)key$|token$|^(mount|blobfuse)Options$|^(protected)?settings$"
)
_SECRET_VALUES = frozenset(("environmentSettings", "commonEnvironmentSettings", "uploadHeaders"))
_OPERATORS_ONLY = frozenset(("metadata", "resourceTags", *_SECRET_VALUES))
_ERROR_DETAILS = frozenset(("values", "details", "errorDetails"))
_PRIVATE_DETAIL = re.compile(r"(?i)command|password|secret|token|options|key$")
# A formula, and the values that a run of it gave its variables.
_FORMULAS = frozenset(("autoScaleFormula", "results"))
_LINKS = frozenset(("url", "taskUrl", "nodeUrl", "taskRootDirectoryUrl"))

# The parts of an autoscale formula.
_COMMENTS = re.compile(r"(?://.*+\s*+)++")
_DATE = re.compile(r'time\(\s*+"[\w\s:,.+-]{0,40}+"\s*+\)')
_ASSIGNED = re.compile(r"(?:^|;)\s*+\$?(\w++)\s*+=(?!=)")
# A number, a $variable, a call, a member, a constant of the language, an operator or white space. Or else a name.
_TOKEN = re.compile(
    r"\d[\d.]{0,15}+(?:e[+-]?\d++)?\b|\$\w++|\w++\s*+\(|\.\w++|TimeInterval_\w++"
    r"|(?:requeue|terminate|taskcompletion|retaineddata)\b|[-+*/<>=!&|?:;,()\[\]\s]|(\w++|.)",
    re.IGNORECASE,
)


def redacted(description: dict[str, Any], *, operator: bool) -> dict[str, Any]:
    """Return the description as a viewer, or an operator, may see it. Unknown text is for operators only."""
    kept: dict[str, Any] = _redact(description, "", "", operator, 0)
    return kept


def is_secret(name: str) -> bool:
    """Tell whether all that lies under this name is a password, a key or the like."""
    return name not in _PUBLIC and bool(_SECRET.search(name))


def clean_text(text: str, scrubber: Callable[[str], str] = scrub) -> str:
    # PostgreSQL stores no NUL. Scrubbing comes before cutting, which could leave half a secret unrecognised.
    return scrubber(text.replace("\0", "\N{REPLACEMENT CHARACTER}"))[:MAX_TEXT_LENGTH]


def scrub_formula(text: str) -> str:
    """Scrub a formula's comments alone: its code holds only numbers and variables, which may be named like secrets.

    Text that is not a formula is scrubbed whole.
    """
    code = _DATE.sub("0", _COMMENTS.sub(" ", text))
    if set(_TOKEN.findall(code)) <= {"", *_ASSIGNED.findall(code)}:
        return _COMMENTS.sub(lambda comments: scrub(comments[0]), text)
    return scrub(text)


def _names_a_secret(label: str, listed_in: str, operator: bool) -> bool:
    """Tell whether the value of an item of metadata, or of an error's detail, is hidden for its name."""
    return is_secret_name(label) or (
        listed_in in _ERROR_DETAILS and not operator and bool(_PRIVATE_DETAIL.search(label))
    )


def _redact(value: Any, name: str, parent: str, operator: bool, depth: int) -> Any:
    if depth > MAX_DEPTH or (name in _OPERATORS_ONLY and not operator):
        return HIDDEN
    if isinstance(value, bool) or value is None:
        return value
    if is_secret(name) or (name == "value" and parent in _SECRET_VALUES):
        return HIDDEN
    if isinstance(value, list):
        return [_redact(item, name, parent, operator, depth + 1) for item in value]
    if isinstance(value, dict):
        if "value" in value and _names_a_secret(str(value.get("name")), name, operator):
            value = value | {"value": HIDDEN}
        return {
            key.replace("\0", ""): _redact(item, key, name, operator, depth + 1)
            for key, item in value.items()
            if key not in _LINKS and "odata." not in key
        }
    if not isinstance(value, str):
        return value
    if name in _FORMULAS:
        return clean_text(value, scrub_formula)
    public = name in _PUBLIC or name.endswith(("Time", "Option")) or (name == "value" and parent in _ERROR_DETAILS)
    return clean_text(value) if public or operator else HIDDEN

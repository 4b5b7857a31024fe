"""Keys that people's files still hold, but that Azure's Batch API no longer takes or never took, and what to do."""

NO_IDENTITY = "A pool made here has no managed identity: only Azure Resource Manager can give it one."

# The first API version without each field, and what to do instead. With a serializer's name, only there.
_DROPPED = {
    "certificateReferences": ("2025-06-01", "Use the Key Vault VM extension."),
    "resourceTags": ("2025-06-01", "Use metadata."),
    "targetNodeCommunicationMode": ("2025-06-01", "Remove it: communication is always simplified."),
    "authenticationTokenSettings": ("2025-06-01", "Give the pool a managed identity."),
    "DataDisk.storageAccountType": ("2025-06-01", "Move it into managedDisk."),
}
_CLOUD_SERVICES = "Cloud Services pools are retired. Use virtualMachineConfiguration, with an image and its node agent."
# Gone from every version that Batchdeck speaks.
_RETIRED = {
    "applicationLicenses": "Remove it, and license the software yourself.",
    "blobSource": "Use httpUrl, with the same value.",
    "cloudServiceConfiguration": _CLOUD_SERVICES,
    "currentOSVersion": _CLOUD_SERVICES,
    "imageUris": "Put the image in a compute gallery, and use imageReference.virtualMachineImageId.",
    "maxTasksPerComputeNode": "Use taskSlotsPerNode, with the same value.",
    "maxTasksPerNode": "Use taskSlotsPerNode, with the same value.",
    "osFamily": _CLOUD_SERVICES,
    "osType": "Remove it: the image and nodeAgentSKUId decide the operating system.",
    "runElevated": 'For true, use "userIdentity": {"autoUser": {"elevationLevel": "admin"}}. For false, remove it.',
    "targetDedicated": "Use targetDedicatedNodes, with the same value.",
    "targetOSVersion": _CLOUD_SERVICES,
    "ExitConditions.schedulingError": "Use preProcessingError, with the same value.",
    "UserAccount.sshPrivateKey": "Move it into linuxUserConfiguration.",
}
# Batch Explorer and the Azure CLI's Batch extension turn these into something else before they call Azure.
_OF_TEMPLATES = {
    "applicationTemplateInfo": "Put the template's settings in the job itself.",
    "autoStorage": "Use container, with a containerUrl.",
    "packageReferences": "Install the packages in the pool's start task.",
    "taskFactory": "Create the job without it, then use Add tasks from a file.",
    "ResourceFile.source": "Use httpUrl, storageContainerUrl or autoStorageContainerName.",
}
_ADVICE = {
    key.lower(): f"{what} {instead}"
    for what, table in (
        ("Azure no longer takes it.", _RETIRED),
        ("Only templates for Batch Explorer and the Azure CLI's Batch extension have this.", _OF_TEMPLATES),
        (NO_IDENTITY, {"identity": "Create the pool in the portal or with Bicep, or remove this to go without."}),
    )
    for key, instead in table.items()
}


def advice_on(owner: str, key: str) -> str | None:
    """Say what a key that is no field of the serializer `owner` is, if that is known."""
    plain = key.lower().replace("_", "")
    return _ADVICE.get(plain) or _ADVICE.get(f"{owner.lower()}.{plain}")


def dropped_by(api_version: str, owner: str, name: str) -> str | None:
    """Return what to do instead, if this API version no longer has the field."""
    dropped = _DROPPED.get(name) or _DROPPED.get(f"{owner}.{name}")
    return dropped[1] if dropped and api_version >= dropped[0] else None

"""Recognises files that describe pools and jobs for another tool, to say what they are rather than list their keys."""

from typing import Any

from rest_framework.serializers import ValidationError

_DEPLOY = "Deploy it with az deployment group create."
_EXPORT = "To copy a pool that exists, clone it here, or give what az batch pool show prints."
_ARM_TEMPLATE = f"This is an Azure Resource Manager template, which the Batch API does not take. {_DEPLOY} {_EXPORT}"
_ARM_RESOURCE = (
    "This is Azure Resource Manager's JSON, whose fields differ from the Batch API's. Deploy it in a template, or "
    "rewrite it: move what is in properties, deploymentConfiguration and scaleSettings to the top, and give its name "
    f"as id. {_EXPORT}"
)
_BATCH_TEMPLATE = (
    "This is a template for Batch Explorer or the Azure CLI's Batch extension. Run it there, or give only the {0} "
    "that is inside it, under {0}.properties, with a value in place of each [parameters(...)] and [variables(...)]."
)
_PARAMETERS = "This holds only the parameters of a template. Give the definition itself, with these values filled in."


def refuse_foreign(document: Any) -> None:
    """Raise ValidationError if the document, or the first item of a listing, is written for another tool."""
    items = document.get("value") if isinstance(document, dict) else document
    if isinstance(items, list) and items:
        document = items[0]
    if isinstance(document, dict) and (message := _recognised({key.lower(): part for key, part in document.items()})):
        raise ValidationError({"non_field_errors": [message]})


def _recognised(parts: dict[str, Any]) -> str | None:
    is_template = bool(parts.keys() & {"parameters", "variables", "templatemetadata"})
    for noun in ("job", "pool"):
        if isinstance(inner := parts.get(noun), dict) and (is_template or "properties" in inner):
            return _BATCH_TEMPLATE.format(noun)
    if "resources" in parts and (is_template or parts.keys() & {"$schema", "contentversion"}):
        return _ARM_TEMPLATE
    values = [part for part in parts.values() if isinstance(part, dict)]
    if "contentversion" in parts or (values and all(part.keys() == {"value"} for part in values)):
        return _PARAMETERS
    if str(parts.get("type")).lower().startswith("microsoft.batch/") or isinstance(parts.get("properties"), dict):
        return _ARM_RESOURCE
    return _ARM_RESOURCE if parts.keys() & {"deploymentconfiguration", "scalesettings"} else None

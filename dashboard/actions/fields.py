"""Names of form fields that a remedy fills in. Triage imports them without loading the catalog."""

IMAGE = "virtualMachineConfiguration.imageReference"

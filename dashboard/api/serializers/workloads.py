from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from dashboard.access.models import Role
from dashboard.api.serializers.selections import SelectedMetadata
from dashboard.api.serializers.structs import schema_of
from dashboard.triage.run_failures import RunFailure, failures_of
from dashboard.workloads.models import Run, Step
from dashboard.workloads.more_nodes import Offer
from dashboard.workloads.serializers import IsoDuration, RunSerializer, WorkloadExportSerializer
from dashboard.workloads.usual import usual_for
from dashboard.workloads.verdict import is_known


class WorkloadSerializer(WorkloadExportSerializer):
    metadata = SelectedMetadata()
    run = RunSerializer(source="leading_run", allow_null=True, help_text="Its latest run, or one that is still late.")

    class Meta(WorkloadExportSerializer.Meta):
        fields = (*WorkloadExportSerializer.Meta.fields, "metadata", "run")


class StepSerializer(serializers.ModelSerializer[Step]):
    job_id = serializers.CharField(source="job.name")

    class Meta:
        model = Step
        fields = (
            *("label", "job_id", "started_at", "changed_at", "total_tasks", "succeeded_tasks", "failed_tasks"),
            *("unknown_tasks", "running_tasks", "queued_tasks", "mean_seconds"),
        )


class RunFailureSerializer(serializers.Serializer[RunFailure]):
    cause = serializers.CharField(source="group.cause.words")
    line = serializers.SerializerMethodField(help_text="Empty unless you are an operator, or it is Azure's own.")
    tasks = serializers.IntegerField()
    steps = serializers.ListField(child=serializers.CharField())

    def get_line(self, failure: RunFailure) -> str:
        return failure.line_for(operator=self.context["view"].access.has(Role.OPERATOR, failure.group.job))


class RunDetailSerializer(RunSerializer):
    steps = StepSerializer(source="members", many=True)
    failures = serializers.SerializerMethodField()
    slower_step = serializers.SerializerMethodField(help_text="Which step made it slower than usual, if one did.")
    more_nodes = serializers.SerializerMethodField(help_text="The nodes that would help a late run.")

    class Meta(RunSerializer.Meta):
        fields = (*RunSerializer.Meta.fields, "steps", "failures", "slower_step", "more_nodes")

    @extend_schema_field(RunFailureSerializer(many=True))
    def get_failures(self, run: Run) -> Any:
        return RunFailureSerializer(failures_of(run), many=True, context=self.context).data  # type: ignore[arg-type]

    def get_slower_step(self, run: Run) -> str:
        return usual_for(run).slower_step(run)

    @extend_schema_field(schema_of(Offer) | {"nullable": True})
    def get_more_nodes(self, run: Run) -> Any:
        return run.offer if is_known(run) else None


class SuggestionSerializer(serializers.Serializer[Any]):
    """All but `runs` and `usual_seconds` can be posted to `workloads/`."""

    name = serializers.CharField(source="workload.name")
    account = serializers.CharField(source="workload.account.name")
    jobs = serializers.ListField(source="workload.jobs", child=serializers.CharField())
    pools = serializers.ListField(source="workload.pools", child=serializers.CharField())
    schedule = serializers.CharField(source="workload.schedule")
    time_zone = serializers.CharField(source="workload.time_zone")
    start_within = IsoDuration(source="workload.start_within", allow_null=True)
    finish_within = IsoDuration(source="workload.finish_within", allow_null=True)
    runs = serializers.IntegerField()
    usual_seconds = serializers.FloatField(allow_null=True)

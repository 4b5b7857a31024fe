from typing import Any

from rest_framework import serializers

from dashboard.actions.models import Operation, TaskResult


class OperationSerializer(serializers.ModelSerializer[Operation]):
    account = serializers.CharField(source="account.name")
    user = serializers.CharField(source="user_name")

    class Meta:
        model = Operation
        fields = (
            *("id", "state", "message", "action", "account", "subject", "parameters", "reason", "user"),
            *("error_code", "request_id", "created_at", "sent_at", "finished_at", "result", "remarks"),
        )


class TaskResultSerializer(serializers.ModelSerializer[TaskResult]):
    id = serializers.CharField(source="name")

    class Meta:
        model = TaskResult
        fields = ("id", "status", "error_code", "message")


class EvaluationSerializer(serializers.Serializer[Any]):
    results = serializers.DictField(child=serializers.CharField())
    error = serializers.DictField(allow_null=True, help_text="Its `code`, `message`, `line` and `column`.")

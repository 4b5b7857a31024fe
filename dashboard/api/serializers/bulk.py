from rest_framework import serializers

from dashboard.actions.parameters import Parameters, Values
from dashboard.base.filters import PAGING_PARAMETERS
from dashboard.bulk.models import Bulk, Item
from dashboard.bulk.select import IN_BULK, Preview


def _chooses_rows(choice: Values) -> None:
    if paging := [name for name in PAGING_PARAMETERS if name in choice["filter"]]:
        raise serializers.ValidationError({"filter": [f"{paging[0]} narrows nothing: every match is taken."]})


class BulkChoiceSerializer(Parameters):
    rules = (_chooses_rows,)
    action = serializers.ChoiceField(IN_BULK)
    within = serializers.CharField(default="", allow_blank=True, help_text="For nodes or tasks: `pools/p1`, `jobs/j1`.")
    filter = serializers.DictField(child=serializers.CharField(), help_text="The list's own filters. `{}` is all.")


class BulkPreviewSerializer(serializers.Serializer[Preview]):
    count = serializers.IntegerField()
    left_out = serializers.IntegerField(help_text="Matches whose state forbids the action.")
    running_tasks = serializers.IntegerField()
    sample = serializers.ListField(source="sample_subjects", child=serializers.CharField())
    selection = serializers.SerializerMethodField(
        help_text="The frozen list. Good for 30 minutes, and for one bulk action."
    )

    def get_selection(self, preview: Preview) -> str:
        return preview.selection.signed(self.context["view"].account)


class BulkStartSerializer(Parameters):
    selection = serializers.CharField()
    confirm = serializers.IntegerField(required=False, help_text="The count. Needed from 20 targets, and to delete.")
    parameters = serializers.DictField(default=dict, help_text="The body that the single action takes.")


class BulkSerializer(serializers.ModelSerializer[Bulk]):
    account = serializers.CharField(source="account.name")
    user = serializers.CharField(source="user_name")
    counts = serializers.DictField(source="count_states", child=serializers.IntegerField())
    results = serializers.DictField(
        source="count_results",
        child=serializers.IntegerField(),
        help_text="For a rerun: what became of the tasks that it queued.",
    )

    class Meta:
        model = Bulk
        fields = (
            *("id", "state", "action", "account", "description", "total", "counts", "parameters", "reason", "user"),
            *("results", "created_at", "finished_at"),
        )


class BulkItemSerializer(serializers.ModelSerializer[Item]):
    result = serializers.CharField(help_text="For a rerun: `pending`, `succeeded`, `failed` or `unknown`.")
    message = serializers.CharField(source="latest_message")

    class Meta:
        model = Item
        fields = ("id", "subject", "state", "result", "message", "operation")

"""The fields of people, roles, teams and tokens, for the API and the exports."""

from rest_framework import serializers

from dashboard.access.models import Grant, GroupRole, Team, Token, User


class HeldRoleSerializer(serializers.Serializer[Grant | GroupRole]):
    role = serializers.CharField(source="get_role_display")
    account = serializers.CharField(source="account.name", allow_null=True, help_text="Null for all accounts.")
    team = serializers.CharField(source="team.name", allow_null=True, help_text="Null for all that the account has.")
    group = serializers.SerializerMethodField(help_text="Null for a role that an admin gave to the person.")

    def get_group(self, held: Grant | GroupRole) -> str | None:
        return held.group or None


class PersonSerializer(serializers.Serializer[User]):
    id = serializers.IntegerField()
    name = serializers.CharField(source="username")
    active = serializers.BooleanField(source="is_active")
    sign_in = serializers.CharField(source="sign_in_method")
    roles = HeldRoleSerializer(source="grants", many=True)
    added_at = serializers.DateTimeField()
    signed_in_at = serializers.DateTimeField(source="last_login", allow_null=True)


class ApiTokenSerializer(serializers.Serializer[Token]):
    id = serializers.IntegerField()
    name = serializers.CharField(allow_blank=True)
    owner = serializers.CharField(source="user.username")
    role = serializers.CharField(source="get_role_display")
    team = serializers.CharField(
        source="team.name", allow_null=True, help_text="The only team that it reaches, if any."
    )
    state = serializers.CharField(help_text="`active`, `expired`, `revoked` or `suspended`.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    last_used_at = serializers.DateTimeField(allow_null=True)


class TeamSerializer(serializers.Serializer[Team]):
    name = serializers.CharField()
    pools = serializers.ListField(child=serializers.CharField())
    jobs = serializers.ListField(child=serializers.CharField())
    metadata = serializers.DictField(child=serializers.CharField())
    created_at = serializers.DateTimeField()

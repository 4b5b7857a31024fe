"""The sections of a configuration file. Each comes after those that it can name."""

from dashboard.configuration.kinds.accounts import ACCOUNTS, QUOTAS
from dashboard.configuration.kinds.alerts import CHANNELS, WINDOWS
from dashboard.configuration.kinds.budgets import BUDGETS
from dashboard.configuration.kinds.teams import GROUP_ROLES, TEAMS
from dashboard.configuration.kinds.workloads import WORKLOADS

KINDS = (ACCOUNTS, QUOTAS, TEAMS, GROUP_ROLES, WORKLOADS, CHANNELS, WINDOWS, BUDGETS)
# Accounts are first, since what goes with one then stands in the way of nothing else.
DELETING_ORDER = (ACCOUNTS, *reversed(KINDS[1:]))

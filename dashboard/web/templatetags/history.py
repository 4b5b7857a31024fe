from datetime import timedelta

from django import template
from django.utils import timezone
from django.utils.safestring import SafeString

from dashboard.access.roles import Access
from dashboard.history.visible_series import visible_history
from dashboard.mirror.models import Pool
from dashboard.web.components.history_plots import nodes_chart, queue_chart

register = template.Library()

RECENT = timedelta(hours=2)


@register.simple_tag
def recent_charts(access: Access, pool: Pool) -> list[SafeString]:
    """Draw a pool's latest hours, or the last ones of a deleted pool."""
    end = pool.gone_at or timezone.now()
    history = visible_history(access, pool, end - RECENT, end)
    return [nodes_chart(history), queue_chart(history)] if history.total["minutes"] else []

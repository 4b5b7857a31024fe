"""Hours and costs on a page. A cost without a price is never shown as a number."""

from django.utils.safestring import SafeString

from dashboard.base.words import span
from dashboard.history.figures import figure, money
from dashboard.history.usage import Usage
from dashboard.history.uses import ALL, USES
from dashboard.web.components.markup import BarSegment, bar, html


def cost(usage: Usage, uses: tuple[str, ...] = ALL, currency: str = "", *, brief: bool = False) -> SafeString:
    """Show a cost, or what is known of it. If `brief`, only its tooltip says what is missing."""
    amount, unpriced = usage.priced(uses), usage.unpriced_hours(uses)
    unit = html(" <small>{}</small>", currency) if currency else ""
    if usage.cost(uses) is not None:
        return html("{}{}", money(amount), unit)
    reasons, note = [f"{figure(unpriced)} node-hours have no price"] if unpriced else [], ""
    if minutes := usage.uncosted_minutes:
        reasons.append(f"For {span(minutes * 60)}, its share of the pool's nodes could not be read")
        note = "" if brief else html('<span class="note">{} not costed</span>', span(minutes * 60))
    why = ". ".join(reasons)
    if not amount:
        return html('<span class="faint" title="{}">Unknown</span>{}', why, note)
    return html('<span title="{}"><small>at least</small> {}{}</span>{}', why, money(amount), unit, note)


def hours(value: float) -> SafeString:
    return html("{}", figure(round(value, 2))) if value else SafeString('<span class="faint">0</span>')


def use_bar(usage: Usage) -> SafeString:
    """Draw the share of each use in percent, with that of busy time underneath."""
    whole = usage.hours()
    if not whole:
        return SafeString("")
    shares = [
        BarSegment(f"percent {use.label}", use.tone, round(100 * usage.hours((use.name,)) / whole)) for use in USES
    ]
    return html('{}<span class="note">{}% busy</span>', bar(shares), shares[0].number)

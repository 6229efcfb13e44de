"""Alerts that hold, those that have cleared, and notices."""

from tuiwatch.core.events import AlertRaised
from tuiwatch.core.units import format_local
from tuiwatch.views.dashboard.pages.base import Scrolling
from tuiwatch.views.dashboard.text import Line, paragraph, rule


class AlertsPage(Scrolling):
    def text(self, width: int) -> list[Line]:
        state = self.state
        lines = [rule([(" Alerts", "bold")], width)]
        for alert in sorted(state.alerts.values(), key=lambda alert: alert.time or 0, reverse=True):
            lines += [self._heading(alert, "warn"), *paragraph(alert.message, width, indent=3), []]
        lines += [] if state.alerts else [[(" Nothing is wrong.", "good")], []]
        notices = [notice for notice in state.notices.values() if notice.level != "debug"]
        if notices:
            lines.append(rule([(" Notices", "bold")], width))
        for notice in reversed(notices):
            lines += [*paragraph(notice.message, width), []]
        if state.cleared:
            lines.append(rule([(" Cleared", "bold")], width))
        for alert, cleared in reversed(state.cleared):
            until = format_local(cleared.time, self.context.now)
            lines.append([*self._heading(alert, "dim"), (f"  until {until}", "dim")])
        return lines

    def _heading(self, alert: AlertRaised, style: str) -> Line:
        run = self.state.runs.get(alert.run or "")
        subject = self.state.label(run) if run else alert.host or ""
        when = format_local(alert.time, self.context.now)
        return [(f" {when}  ", "dim"), (f"{subject}  ", "bold"), (alert.kind, style)]

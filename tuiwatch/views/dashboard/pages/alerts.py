"""Alerts that hold, those that have cleared, and notices."""

import time

from tuiwatch.core.events import AlertRaised
from tuiwatch.views.dashboard.pages.base import Scrolling
from tuiwatch.views.dashboard.text import Line, paragraph, rule


class AlertsPage(Scrolling):
    def text(self, width: int) -> list[Line]:
        state = self.state
        lines = [rule([(" Alerts", "bold")], width)]
        for alert in reversed(state.alerts.values()):
            lines += [self._heading(alert, "warn"), *paragraph(alert.message, width, indent=3), []]
        lines += [] if state.alerts else [[(" Nothing is wrong.", "good")], []]
        if state.notices:
            lines.append(rule([(" Notices", "bold")], width))
        for notice in reversed(state.notices.values()):
            lines += [*paragraph(notice.message, width), []]
        if state.cleared:
            lines.append(rule([(" Cleared", "bold")], width))
        for alert, cleared in reversed(state.cleared):
            lines.append([*self._heading(alert, "dim"), (f"  until {clock(cleared.time)}", "dim")])
        return lines

    def _heading(self, alert: AlertRaised, style: str) -> Line:
        run = self.state.runs.get(alert.run or "")
        subject = self.state.label(run) if run else alert.host or ""
        return [(f" {clock(alert.time)}  ", "dim"), (f"{subject}  ", "bold"), (alert.kind, style)]


def clock(moment: float | None) -> str:
    return "--:--:--" if moment is None else time.strftime("%H:%M:%S", time.localtime(moment))

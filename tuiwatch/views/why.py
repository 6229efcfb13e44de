"""`tuiwatch why`: a finding as text and as JSON."""

from collections.abc import Iterator

from tuiwatch.core.text import one_line
from tuiwatch.state.diagnosis import Finding
from tuiwatch.state.diagnosis.phrases import DOING, percent
from tuiwatch.views.formatting import Tone
from tuiwatch.views.status_json import json_text

_TONES: dict[str, Tone] = {"compute": "good", "unknown": "plain"}


def finding_lines(finding: Finding) -> list[tuple[str, Tone]]:
    """The answer, then the evidence, then what to try."""
    return [(one_line(text), tone) for text, tone in _lines(finding)]


def _lines(finding: Finding) -> Iterator[tuple[str, Tone]]:
    yield finding.summary, _TONES.get(finding.verdict, "warn")
    yield "", "plain"
    yield "Evidence", "heading"
    shares = [f"{percent(s)} {DOING[a]}" for a, s in finding.shares.items() if s >= 0.01]
    if len(shares) > 1 and not finding.ranks:
        yield f"  Python's time: {', '.join(shares)}.", "plain"
    yield from ((f"  {line}", "plain") for line in finding.evidence)
    if finding.advice:
        yield "", "plain"
        yield "What to try", "heading"
        yield from ((f"  {advice}", "plain") for advice in finding.advice)


def as_json(finding: Finding) -> str:
    return json_text(
        {
            "verdict": finding.verdict,
            "summary": finding.summary,
            "ranks": finding.ranks,
            "where": finding.where,
            "shares": {activity: round(share, 3) for activity, share in finding.shares.items()},
            "evidence": finding.evidence,
            "advice": finding.advice,
        }
    )

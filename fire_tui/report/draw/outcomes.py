"""How many replies had each outcome, and how many of the 100 points on offer each cause took."""

from dataclasses import dataclass

from msgspec import Struct
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from fire_tui.core.types import Outcome
from fire_tui.report import wording
from fire_tui.report.breakdown import Figures
from fire_tui.report.draw import palette
from fire_tui.report.draw.canvas import BOLD, MUTED, Canvas, with_line_ends
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.stats.totals import Tally

_LABEL_WIDTH = 11


class Share(Struct):
    """Of the 100 points on offer. The fields are keys of the report's JSON."""

    cause: str
    points: float
    replies: int | None
    colour: str


def losses(tally: Tally, tr: Translator = ENGLISH) -> list[Share]:
    """With the points earned they make 100. A failed or unjudged reply may yet win its points back."""
    causes = {
        Outcome.WRONG: tr("wrong"),
        Outcome.GRADED: tr("low grades"),
        Outcome.NO_ANSWER: tr("no answer"),
        Outcome.TRUNCATED: tr("truncated"),
        Outcome.REFUSED: tr("refused"),
        Outcome.FAILED: tr("failed"),
        Outcome.UNJUDGED: tr("unjudged"),
    }
    shares = []
    for outcome, cause in causes.items():
        replies = tally.outcomes.get(outcome, 0)
        lost = 100.0 * replies
        if outcome is Outcome.GRADED:
            lost -= tally.points - 100 * tally.outcomes.get(Outcome.CORRECT, 0)
        if replies and lost > 1e-6:
            shares.append(
                Share(cause, lost / tally.done, replies, palette.OUTCOMES[outcome.replace("_", " ")])
            )
    return shares


def loss_line(tally: Tally, tr: Translator = ENGLISH) -> Text:
    shares = sorted(losses(tally, tr), key=lambda share: -share.points)
    parts = [Text.assemble((f"{s.points:.1f}", f"bold {s.colour}"), f" {s.cause}") for s in shares]
    line = Text.assemble((tr("Points lost: "), palette.MUTED), Text(", ").join(parts) or tr("none"))
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


@dataclass(frozen=True)
class LossBars:
    tally: Tally
    tr: Translator = ENGLISH

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        canvas, tally = Canvas.of(console, options), self.tally
        digits = len(f"{tally.planned:,}") + 3
        bar_width = max(options.max_width - _LABEL_WIDTH - 6 - digits, 0)
        earned = Share(self.tr("earned"), tally.points / (tally.done or 1), None, palette.GOOD)
        return with_line_ends(
            [
                Segment(canvas.fit(share.cause, _LABEL_WIDTH)),
                *canvas.bar(share.points / 100, bar_width, Style(color=share.colour)),
                Segment(f"{share.points:>6.1f}", BOLD),
                Segment((f"({share.replies:,})" if share.replies else "").rjust(digits), MUTED),
            ]
            for share in (earned, *losses(tally, self.tr))
        )


def outcome_line(tally: Tally | Figures) -> Text:
    return Text(", ").join(
        Text.assemble((f"{count:,}", f"bold {palette.OUTCOMES[label]}"), f" {label}")
        for label, count in wording.outcome_counts(tally).items()
    )

"""Figures as words, the same wherever they are shown. Plain strings, so that a log needs no rich."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, log10

from msgspec import Struct

from fire_tui.core.plan import Plan, SuiteSpec
from fire_tui.core.taxonomy import EXAMS, LINES, PILLARS, SECTORS
from fire_tui.core.text import one_line
from fire_tui.core.types import Outcome, Role
from fire_tui.report.breakdown import UNASSIGNED, Average, Breakdown, Figures, Score, Spot, groups_in
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.stats.cost import dollars
from fire_tui.stats.paired import LEVEL, Paired
from fire_tui.stats.status import Status
from fire_tui.stats.totals import ReviewCounts, Tally

PENDING = "pending"
LIVE_STATES = ("running", "paused", "stopping")


def score(tally: Tally | Score) -> str:
    """A star marks a provisional figure."""
    if tally.mean is None:
        return "-"
    return f"{tally.mean:.1f}" + ("" if tally.complete else "*")


def signed(points: float) -> str:
    """A difference that rounds to nothing has no sign."""
    return f"{points:+.1f}" if round(points, 1) else "0.0"


def aligned(figure: str) -> str:
    """The star hangs to the right, so that digits line up in a column."""
    return figure if figure.endswith(("*", "!")) else figure + " "


def span(ends: tuple[float, float] | None) -> str:
    return f"{ends[0]:.1f}-{ends[1]:.1f}" if ends else "-"


def score_in_words(tally: Tally, tr: Translator = ENGLISH) -> str:
    if tally.mean is None:
        return tr("no score") if tally.done == tally.planned else tr("no score yet")
    if tally.complete:
        words = tr("score {mean:.1f} (95% interval {ends})", mean=tally.mean, ends=span(tally.interval))
        words = tr("sample: {score}", score=words) if tally.stopped else words
        return "; ".join([words, *other_intervals(tally, tr)])
    return provisional_in_words(tally, tr)


def provisional_in_words(tally: Tally | Score, tr: Translator = ENGLISH) -> str:
    worst, best = tally.bounds
    return tr(
        "provisional {mean:.1f} (worst {worst:.1f}, best {best:.1f})", mean=tally.mean, worst=worst, best=best
    )


def general_interval(figures: Score) -> str:
    """What is shown as the "95% interval". An average has none."""
    return span(figures.general_interval or figures.interval if isinstance(figures, Figures) else None)


def other_intervals(tally: Tally | Figures, tr: Translator = ENGLISH) -> list[str]:
    """A sample's and a generated suite's second interval, each under its own name."""
    words = []
    if ends := tally.suite_interval:
        words.append(tr("whole suite {ends}", ends=span(ends)))
    if (ends := tally.task_interval) and ends != tally.interval:
        words.append(tr("over tasks {ends}", ends=span(ends)))
    return words


def doubt_in_words(tally: Tally | Score, tr: Translator = ENGLISH) -> str:
    """How far the doubtful replies could move the score; empty where there are none."""
    if not tally.doubtful:
        return ""
    return tr(
        "{count:,} doubtful, so the score could be {ends}", count=tally.doubtful, ends=span(tally.doubt_range)
    )


def review_in_words(before: float | None, counts: ReviewCounts | None, tr: Translator = ENGLISH) -> str:
    """The score without people's reviews, and what they changed; empty where that is nothing."""
    if counts is None:
        return ""
    changes = {
        tr("golds corrected: {count:,}"): counts.golds,
        tr("items excluded: {count:,}"): counts.excluded,
        tr("verdicts overruled: {count:,}"): counts.overruled,
    }
    listed = ", ".join(words.format(count=count) for words, count in changes.items() if count)
    if before is None:
        return tr("reviewed ({changes})", changes=listed)
    return tr("{score:.1f} before review ({changes})", score=before, changes=listed)


def cautions(figures: Score, *, brief: bool = False) -> list[str]:
    """What stands beside a score, besides its 95% interval."""
    intervals = other_intervals(figures) if isinstance(figures, Figures) else []
    others = _other_metrics(figures) if isinstance(figures, Figures) else []
    doubt = doubt_in_brief(figures) if brief else doubt_in_words(figures)
    return others + intervals + [doubt] * bool(figures.doubtful)


def _other_metrics(figures: Figures) -> list[str]:
    named = {"F1": figures.f1, "mean of subjects, the publisher's measure": figures.subject_mean}
    star = "" if figures.complete else "*"
    return [f"{name}: {value:.1f}{star}" for name, value in named.items() if value is not None]


def explanations(results: Sequence[Figures]) -> list[str]:
    """What those of the `cautions` mean that these results have."""
    lines = []
    if any(each.suite_interval for each in results):
        lines.append(
            '"Whole suite" is where the score of all the suite\'s items lies, with 95% confidence. '
            "The 95% interval is wider: it is for such questions in general."
        )
    if any(each.task_interval not in (None, each.interval) for each in results):
        lines.append(
            '"Over tasks" is a 95% interval for other work like this, as the items of one generated task '
            "score alike. The plain 95% interval is for the same tasks with another seed."
        )
    if any(each.doubtful for each in results):
        lines.append(
            "A doubtful verdict rests on a guess at what the reply says. The range counts them all as wrong, "
            "then all as right. To settle them: fire-tui score RUN --reader MODEL"
        )
    return lines


def doubt_in_brief(tally: Tally | Score, tr: Translator = ENGLISH) -> str:
    return tr("doubt {ends}", ends=span(tally.doubt_range)) if tally.doubtful else ""


def average_name(group: str, suites: int, tr: Translator = ENGLISH) -> str:
    return tr("{group} average of {suites}", group=group, suites=suites)


def average_in_words(average: Average, tr: Translator = ENGLISH) -> str:
    """Short enough for one line of the dashboard, with the warning that must not be cut off."""
    words = f"{average_name(average.group, len(average.suites), tr)}: {score(average)}"
    if not average.as_published:
        words += tr(", not the published one")
    if not average.complete:
        words += tr(" (worst-best {ends})", ends=span(average.bounds))
    return f"{words}; {doubt_in_brief(average, tr)}" if average.doubtful and average.doubt_range else words


def outcome_counts(tally: Tally | Figures) -> dict[str, int]:
    """Every planned reply under one label; labels with none are left out."""
    counts = {outcome.replace("_", " "): tally.outcomes.get(outcome, 0) for outcome in Outcome}
    counts[PENDING] = tally.planned - sum(counts.values())
    return {label: count for label, count in counts.items() if count}


def key_name(key: str, tr: Translator = ENGLISH) -> str:
    """A fixed key, such as a hazard's or a rule's, in words."""
    return one_line(tr(key.replace("_", " ")))


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def listed(names: Iterable[str], tr: Translator = ENGLISH, most: int = 4) -> str:
    """Each name once. A long list is cut, so that a sentence stays short."""
    shown = list(dict.fromkeys(map(one_line, names)))
    if len(shown) > most:
        shown[most - 1 :] = [tr("{count} others", count=len(shown) - most + 1)]
    *others, last = shown
    comma = "、" if tr.language == "zh" else ", "
    return tr("{others} and {last}", others=comma.join(others), last=last) if others else last


def items(count: int, tr: Translator = ENGLISH) -> str:
    return tr("1 item") if count == 1 else tr("{count:,} items", count=count)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def time_left(status: Status, tr: Translator = ENGLISH) -> str:
    if status.seconds_left is None or status.state != "running":
        return ""
    if status.may_end_sooner:
        return tr("at most {time} left", time=duration(status.seconds_left))
    return tr("{time} left", time=duration(status.seconds_left))


def pace(status: Status, tr: Translator = ENGLISH) -> list[str]:
    """What is known of a live run's speed, the most useful first."""
    parts = [left] if (left := time_left(status, tr)) else []
    if (rate := status.replies_per_second) > 0:
        quick, slow = tr("{rate:,.1f} replies/s"), tr("{rate:.1f} replies/min")
        if status.of_episodes:
            quick, slow = tr("{rate:,.1f} episodes/s"), tr("{rate:.1f} episodes/min")
        parts.append(quick.format(rate=rate) if rate >= 1 else slow.format(rate=rate * 60))
    if status.in_flight:
        parts.append(tr("{count:,} in flight", count=status.in_flight))
    if status.cost:
        parts.append(dollars(status.cost))
    if status.reused:
        parts.append(reused(status, tr))
    if status.elapsed:
        parts.append(tr("{time} elapsed", time=duration(status.elapsed)))
    return parts


def reused(status: Status, tr: Translator = ENGLISH) -> str:
    return tr("{count:,} reused", count=status.reused)


def with_role(model: str, role: Role, tr: Translator = ENGLISH) -> str:
    marked = {"judge": tr("{model} (judge)"), "reader": tr("{model} (reader)")}
    return marked.get(role, "{model}").format(model=one_line(model))


def callee_name(model: str, role: Role) -> str:
    return one_line(model) + ("" if role == "model" else f" as {role}")


def stopping(status: Status, tr: Translator = ENGLISH) -> str:
    if not status.in_flight:
        return tr("Stopping.")
    if status.in_flight == 1:
        return tr("Stopping: waiting for 1 reply in flight.")
    return tr("Stopping: waiting for {count:,} replies in flight.", count=status.in_flight)


def notes(plan: Plan, suite_name: str | None = None) -> list[str]:
    """What a reader of the scores must know, for the whole run or for one of its suites."""
    lines = _stop_notes(plan, plan.subjects)
    if plan.count_failed_as_zero:
        lines.append("Failed and unjudged replies count as 0 (--count-failed zero).")
    if plan.shard:
        lines.append(f"This is shard {plan.shard[0]} of {plan.shard[1]}; `fire-tui merge` joins them.")
    for suite in plan.suites:
        if suite_name in (None, suite.name):
            lines += [f"{suite.name}: {note}" for note in _method_notes(plan, suite)]
            if suite.custom:
                digest = f" (SHA-256 {suite.sha256[:12]})" if suite.sha256 else ""
                lines.append(f"{suite.name}: a custom copy, read from {suite.source or 'a file'}{digest}.")
            lines += [
                note if note.startswith(f"In {suite.name}, ") else f"{suite.name}: {note}"
                for note in suite.notes
            ]
    for group in groups_in(plan):
        if suite_name in (None, *group.suites):
            lines += [f"{group.name}: {note}" for note in group.notes]
    return [one_line(line, 2000) for line in lines]


def suite_notes(plan: Plan, suite: SuiteSpec, model: str) -> list[str]:
    return [*_stop_notes(plan, [model]), *_method_notes(plan, suite), *suite.notes]


def _stop_notes(plan: Plan, models: Sequence[str]) -> list[str]:
    sizes = ", ".join(f"{model} at {plan.stops[model]:,}" for model in models if model in plan.stops)
    note = f"Samples, whose intervals allow for the stop: --until-decided stopped {sizes} items."
    return [note] if sizes else []


def _method_notes(plan: Plan, suite: SuiteSpec) -> list[str]:
    # Never stored, as a sample can grow, and a run can be scored again with another judge or with none.
    notes = []
    if plan.as_published and not suite.as_published:
        notes.append("Asked with fire-tui's prompt, since --as-published has no publisher's for it.")
    if suite.has_f1:
        notes.append("The score is exact match, scale included.")
    if suite.prefers_judge and not plan.judges:
        notes.append("Scored by rule, with no judge. The published method uses one (--judge).")
    if suite.clustered and not suite.has_tasks:
        alike = "variants of one case" if suite.generated else "items that share a cluster"
        notes.append(f"Intervals and tests allow for {alike}.")
    return notes + selection_notes(plan, suite)


def selection_notes(plan: Plan, suite: SuiteSpec, tr: Translator = ENGLISH) -> list[str]:
    """How the items that were asked fall short of the whole suite."""
    notes = []
    if plan.where:
        words = tr("A subset, and not the whole suite: {conditions} (--where).")
        notes.append(words.format(conditions=", ".join(plan.where)))
    if plan.limit is not None and plan.limit < suite.available:
        words = tr("A sample of {size:,} of its {population:,} items (--limit).")
        notes.append(words.format(size=plan.limit, population=suite.available))
    if sample := suite.sample:
        words = tr("A sample of {size:,} of its {population:,} items (--precision).")
        notes.append(words.format(size=sample.size, population=sample.population))
    return notes


def amount(done: int, total: int | None) -> str:
    """How far a download or a conversion is. Nothing but bytes is counted in such large numbers."""
    if (total or done) > 100_000:
        return f"{done / 1e6:,.1f}/{total / 1e6:,.1f} MB" if total else f"{done / 1e6:,.1f} MB"
    if total:
        return f"{done:,}/{total:,}"
    return f"{done:,}" if done else ""


SIGNIFICANT = "!"


@dataclass(frozen=True)
class Baseline(Breakdown):
    paired: dict[Spot, Paired] | None  # this is their A; None while they are being worked out

    def pairs_at(self, spot: Spot) -> Paired | None:
        return self.paired.get(spot) if self.paired else None


def gap_figure(gap: Paired, *, complete: bool) -> str:
    """A provisional figure is never marked significant: looking again and again would find too much."""
    return signed(gap.difference) + (SIGNIFICANT * gap.significant if complete else "*")


def gap_interval(gap: Paired, tr: Translator = ENGLISH) -> str:
    return signed_span(gap.interval_holm or gap.interval, tr)


def signed_span(ends: tuple[float, float], tr: Translator = ENGLISH) -> str:
    def shown(end: float) -> str:
        # An end just short of 0 must not look like 0.
        return f"{end:+.{ceil(-log10(abs(end)))}f}" if 0 < abs(end) < 0.05 else signed(end)

    low, high = map(shown, ends)
    return tr("{low} to {high}", low=low, high=high)


def p_value(p: float) -> str:
    """Never rounded up to the level."""
    return "<0.001" if p < 0.001 else f"{min(p, LEVEL - 0.001) if p < LEVEL else p:.3f}"


def gap_in_words(gap: Paired, tr: Translator = ENGLISH) -> str:
    scores = tr("{ours} against {theirs}", ours=f"{gap.b:.1f}", theirs=f"{gap.a:.1f}")
    return f"{scores} ({gap_interval(gap, tr)}{'' if gap.p_holm is None else f', p {p_value(gap.p_holm)}'})"


# With fewer items than this, one reply moves a score by 25 points or more.
FEW_ITEMS = 5
# A difference of this many points gets the strongest colour.
WIDEST_DIFFERENCE = 40


class ShownScore(Struct, frozen=True):
    figure: str
    shade: float | None  # from 0 to 100 along the scale; None with no figure yet
    items: int
    planned: int  # items
    complete: bool
    is_difference: bool = False

    @property
    def thin(self) -> bool:
        return 0 < self.items < FEW_ITEMS


def shown_score(
    result: Breakdown, against: Baseline | None, spot: Spot, tr: Translator = ENGLISH
) -> ShownScore | None:
    """None where there are no items."""
    tally = result.at(spot)
    if tally is None:
        return None
    planned = result.planned_items(tally)
    if against is None:
        figure = _no_figure([tally], tr) if tally.mean is None else score(tally)
        return ShownScore(figure, tally.mean, tally.items, planned, tally.complete)
    theirs, gap = against.at(spot), against.pairs_at(spot)
    if gap is None:
        if theirs is None:
            return None
        unpaired = against.paired is not None and tally.complete and theirs.complete
        return ShownScore(
            tr("no pairs") if unpaired else _no_figure([tally, theirs], tr), None, 0, planned, False, True
        )
    return shown_gap(gap, planned, complete=result.overall.complete and against.overall.complete)


def shown_gap(gap: Paired, planned: int, *, complete: bool) -> ShownScore:
    shade = min(max(50 + 50 * gap.difference / WIDEST_DIFFERENCE, 0), 100)
    figure = gap_figure(gap, complete=complete)
    return ShownScore(figure, shade, gap.pairs, planned, complete, is_difference=True)


def spot_name(spot: Spot, tr: Translator = ENGLISH) -> str:
    if spot == UNASSIGNED:
        return tr("Unassigned")
    if spot.exam:
        return EXAMS[spot.exam].label(tr.language) if spot.exam in EXAMS else spot.exam
    terms = SECTORS.get(spot.sector), LINES.get(spot.line), PILLARS.get(spot.pillar)
    return " · ".join(term.label(tr.language) for term in terms if term) or tr("All")


def spot_in_words(result: Breakdown, against: Baseline | None, spot: Spot, tr: Translator = ENGLISH) -> str:
    tally, shown = result.at(spot), shown_score(result, against, spot, tr)
    if tally is None or shown is None:
        words = tr("no items")
    elif against:
        gap = against.pairs_at(spot)
        words = gap_in_words(gap, tr) if gap else shown.figure
    else:
        words = "; ".join(filter(None, (score_in_words(tally, tr), doubt_in_brief(tally, tr))))
    return words


def _no_figure(tallies: list[Tally], tr: Translator) -> str:
    hopeless = any(tally.mean is None and tally.done == tally.planned for tally in tallies)
    return tr("no score") if hopeless else tr("waiting")

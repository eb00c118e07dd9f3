"""People's reviews of a run: what they changed, and every entry."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict, replace

from fire_tui.core.text import one_line
from fire_tui.report.document.blocks import (
    Block,
    Cell,
    Heading,
    Table,
    Text,
    headings,
    without_empty_columns,
)
from fire_tui.report.document.published import Data
from fire_tui.report.document.redaction import redacted
from fire_tui.report.document.words import before_review, moment, score
from fire_tui.report.language import Translator
from fire_tui.report.wording import listed
from fire_tui.store.reader import RunReader

# More entries than this are listed in the appendix.
_MOST_ENTRIES = 12
_MOST_SEARCHED = 10_000  # replies


def review_entries(
    store: RunReader, run: str, labels: dict[str, str], text: bool, tr: Translator
) -> list[Data]:
    """Those that were undone too. A gold and a reason are withheld as any text is."""
    if not store.reviews.entries:
        return []
    from fire_tui.report.review import change_in_words, review_log

    entries = []
    for stored, entry in zip(store.reviews.entries, review_log(store), strict=True):
        if entry.model and entry.model not in labels:
            continue
        entry = replace(entry, model=labels.get(entry.model or ""), suite=one_line(redacted(entry.suite)))
        shows = text and not store.original_item(stored.item).private
        fields = {"run": run, **asdict(entry), "change": change_in_words(entry, tr, with_golds=shows)}
        if not shows:
            fields |= {"reason": ""} | ({"value": None, "was": None} if entry.action == "gold" else {})
        entries.append(fields)
    return entries


def open_suspects(store: RunReader, labels: dict[str, str]) -> int | None:
    """Suspect golds and judges' disputes that are not settled. None for a run too large to search."""
    if len(store.keys) * len(store.plan.models) * store.plan.repeats > _MOST_SEARCHED:
        return None
    from fire_tui.report.suspects import suspects

    return sum(each.kind != "doubt" and each.model in ("", *labels) for each in suspects(store))


def suspects_in_words(report: Data, tr: Translator) -> Iterator[str]:
    if count := sum(run.get("suspects") or 0 for run in report["runs"]):
        yield tr(
            "Suspect golds and disputed verdicts that await review: {count:,}. fire-tui review shows them.",
            count=count,
        )
    if large := [run["run"] for run in report["runs"] if run.get("suspects", 0) is None]:
        words = tr("Suspect golds were not looked for in {runs}; fire-tui review does that.")
        yield words.format(runs=listed(large, tr))


def review_section(report: Data, tr: Translator) -> Iterator[Block]:
    yield Heading(2, tr("Review"), "review")
    yield from map(Text, suspects_in_words(report, tr))
    if not (entries := report["reviews"]):
        yield Text(
            tr("No review is recorded: no gold was corrected, no item excluded and no verdict overruled.")
        )
        return
    words = tr(
        "Reviews count in every score here, and the score before review stands beside it. "
        "No entry is ever overwritten: one that is undone stays in the list."
    )
    yield Text(words)
    rows = [
        [
            Cell(each.model, each.suite),
            before_review(each.before_review),
            Cell(score(each), style="main"),
            *(Cell(f"{count:,}") for count in (counts.golds, counts.excluded, counts.overruled)),
        ]
        for each in report["results"]
        if (counts := each.review)
    ]
    if rows:
        names = tr("Golds corrected"), tr("Items excluded"), tr("Verdicts overruled")
        yield Table(headings(tr("Model"), tr("Before review"), tr("Score"), *names), rows)
    if len(entries) <= _MOST_ENTRIES:
        yield _entries(entries, tr)
    else:
        yield Text(tr("The appendix lists them all."), "note")


def review_appendix(report: Data, tr: Translator) -> Iterator[Block]:
    if len(report["reviews"]) > _MOST_ENTRIES:
        yield from (Heading(3, tr("Every review")), _entries(report["reviews"], tr))


def _entries(entries: Sequence[Data], tr: Translator) -> Table:
    several = len({each["run"] for each in entries}) > 1
    rows = [
        [
            Cell(f"{each['entry']}. {one_line(each['id'])}", each["suite"] + f" ({each['run']})" * several),
            *(Cell(one_line(each[key], 500), style="words") for key in ("change", "reason", "reviewer")),
            Cell(moment(each["at"])),
        ]
        for each in entries
    ]
    names = tr("Item"), tr("Change"), tr("Reason"), tr("Reviewer"), tr("Date")
    return without_empty_columns(Table(headings(*names, words=(1, 2, 3)), rows))

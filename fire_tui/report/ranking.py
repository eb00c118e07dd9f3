"""Ranks the models of some runs, by suite and overall, and notes what a reader of the ranking must know."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from math import fsum, isfinite, isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import to_builtins

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.fingerprints import HOW_SUITES_PAIR
from fire_tui.core.plan import Plan, SuiteSpec
from fire_tui.core.text import one_line
from fire_tui.report import wording
from fire_tui.report.categories import ItemScores, WeakSpot, find_weak_spots
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.report.standings import Ranked, Standings
from fire_tui.report.wording import listed
from fire_tui.stats.interval import percentile
from fire_tui.stats.ranks import Estimate, Gaps, gaps_among, positions, weighted_estimate, weighted_gaps
from fire_tui.store.reader import RunReader
from fire_tui.store.scoreboard import RunScores, Scoreboard, SharedItems, Sheet

if TYPE_CHECKING:
    from fire_tui.runner.options import Setting

# By suite, where one that is not named has 1; or in proportion to the suites' items.
Weights = Mapping[str, float] | Literal["items"]
# These only choose the items, and pairing allows for that.
_CHOOSE_ITEMS = ("seed", "limit", "shard", "precision", "until_decided", "margin", "baseline", "where")


# It is worded when it is shown, since a screen's language can change.
Note = Callable[[Translator], str]


@dataclass(frozen=True)
class Ranking:
    overall: Standings
    suites: list[Standings]
    cautions: list[Note] = field(default_factory=list, compare=False)
    # Those of them that say how the suites are weighed, and how the models' items or settings differ.
    weighing: list[Note] = field(default_factory=list, compare=False)
    unlike: list[Note] = field(default_factory=list, compare=False)
    # Further ones, which a run's own result gives in its own place.
    of_runs: list[Note] = field(default_factory=list, compare=False)
    weak_spots: list[WeakSpot] = field(default_factory=list)  # if they were asked for

    def notes(self, tr: Translator = ENGLISH, *, with_runs: bool = True) -> list[str]:
        """What a reader of the table must know."""
        notes = [*self.cautions, *self.of_runs * with_runs]
        return list(dict.fromkeys(one_line(note(tr), 2000) for note in notes))

    def __str__(self) -> str:
        """As `fire-tui rank` prints it."""
        from fire_tui.report.draw.ranking import print_ranking

        print_ranking(self, text := io.StringIO())
        return text.getvalue().rstrip()

    def fields(self) -> dict[str, Any]:
        """What `rank --json` prints."""
        return {
            "ranking": to_builtins(self.overall.rows),
            "complete": self.overall.complete,
            "items": self.overall.items,
            "findings": self.overall.findings(),
            "notes": self.notes(),
            "weak_spots": to_builtins(self.weak_spots),
            "suites": [to_builtins(each) | {"findings": each.findings()} for each in self.suites],
        }


@dataclass
class Entrant:
    """A model. Its suites may come from several runs."""

    model: str
    label: str
    runs: dict[str, RunScores]  # by suite

    @property
    def folders(self) -> list[Path]:
        return list(dict.fromkeys(run.folder for run in self.runs.values()))


def entrants_of(board: Scoreboard) -> list[Entrant]:
    """One name in several runs is one model if they ran other suites, and else one for each run."""
    found: list[Entrant] = []
    for folder, model in board.sources:
        run = board.runs[folder]
        same = (each for each in found if each.model == model and each.runs.keys().isdisjoint(run.suites))
        if (entrant := next(same, None)) is None:
            found.append(entrant := Entrant(model, model, {}))
        entrant.runs |= dict.fromkeys(run.suites, run)
    models, names = Counter(each.model for each in found), run_names(list(board.runs))
    for each in found:
        if models[each.model] > 1:
            each.label = f"{each.model} ({names[each.folders[0]]})"
    return found


def run_names(folders: Sequence[Path]) -> dict[Path, str]:
    """Each folder's own name, or its path where that does not tell it apart."""
    counts = Counter(folder.name for folder in folders)
    return {
        folder: folder.name if counts[folder.name] == 1 and folder.name else str(folder) for folder in folders
    }


def stored_settings(run: RunScores, model: str) -> "dict[Setting, object]":
    from fire_tui.report.pairing import settings_of

    with RunReader(run.folder) as store:
        return settings_of(store, model)


def unlike_settings(results: "Sequence[Mapping[Setting, object]]", *, of_models: bool = True) -> list[str]:
    """The names of those in which any of these results differs from the first."""
    from fire_tui.report.pairing import differing_settings

    first, *others = results
    names = (name for other in others for name in differing_settings(first, other))
    wanted = (
        name for name in names if name.name not in _CHOOSE_ITEMS and (of_models or name.role != "model")
    )
    return list(dict.fromkeys(map(str, wanted)))


def rows_on(items: SharedItems, entrants: Sequence[Entrant]) -> list[Ranked]:
    """The models in order on some items of one suite."""
    sheets = _sheets(items, entrants)
    gaps = gaps_among({at: own.column for at, own in sheets.items()})
    return _rows(entrants, {at: [(1.0, own)] for at, own in sheets.items()}, gaps)


def rank(board: Scoreboard, weights: Weights | None = None, *, weak_spots: bool = False) -> Ranking:
    """On the items that the runs share."""
    entrants = entrants_of(board)
    shared = [each for each in map(board.shared, board.suites) if len(each)]
    sheets = {each.suite: _sheets(each, entrants) for each in shared}
    if weights is None and len(board.runs) == 1 and next(iter(board.runs.values())).plan.until_decided:
        weights = "items"  # as the race itself weighs them
    shares = _shares(shared, sheets, weights or {}, board.suites)
    gaps = {suite: gaps_among({at: own.column for at, own in of.items()}) for suite, of in sheets.items()}
    suites = [
        Standings(
            suite=each.suite,
            items=len(each),
            weight=shares.get(each.suite, 0.0),
            rows=_rows(
                entrants, {at: [(1.0, own)] for at, own in sheets[each.suite].items()}, gaps[each.suite]
            ),
        )
        for each in shared
    ]
    if len(suites) == 1 and len(suites[0].rows) == len(entrants):
        rows = suites[0].rows
    else:
        parts = {
            at: [(share, sheets[suite][at]) for suite, share in shares.items() if at in sheets[suite]]
            for at in range(len(entrants))
        }
        whole = {at: own if len(own) == len(shares) else [] for at, own in parts.items()}
        rows = _rows(
            entrants, whole, weighted_gaps([(share, gaps[suite]) for suite, share in shares.items()])
        )
    overall = Standings(
        suite=None, items=sum(each.items for each in suites if each.weight), weight=1.0, rows=rows
    )
    weighing = list(_weight_notes(suites, len(entrants)))
    unlike = [*_renaming_notes(board), *_pairing_notes(overall, shared), *_setting_notes(board)]
    cautions = [*weighing, *unlike, *_notes(overall)]
    spots = find_weak_spots(list(_item_scores(shared, sheets, entrants))) if weak_spots else []
    return Ranking(overall, suites, cautions, weighing, unlike, list(_run_notes(board)), spots)


def _item_scores(
    shared: Sequence[SharedItems],
    sheets: Mapping[str, Mapping[int, Sheet]],
    entrants: Sequence[Entrant],
) -> Iterator[ItemScores]:
    """Of each suite, with the tags of the first run that has any categories."""
    for items in shared:
        run = next((each for each in items.keys if items.tags_in(each).useful()), None)
        if run and (own := sheets[items.suite]):
            columns = {entrants[at].label: sheet.column.scores for at, sheet in own.items()}
            clusters = next(iter(own.values())).column.clusters
            yield ItemScores(items.suite, items.tags_in(run), items.keys[run], columns, clusters)


def _sheets(shared: SharedItems, entrants: Sequence[Entrant]) -> dict[int, Sheet]:
    having = {
        at: (run, each.model)
        for at, each in enumerate(entrants)
        if (run := each.runs.get(shared.suite)) and run in shared.keys
    }
    return dict(zip(having, shared.sheets(having.values()), strict=True))


def _shares(
    shared: Sequence[SharedItems],
    sheets: Mapping[str, Mapping[int, Sheet]],
    weights: Weights,
    known: list[str],
) -> dict[str, float]:
    """Of the overall score, for the suites that every model has; failing that, that the most have."""
    if weights == "items":
        weights = {each.suite: len(each) for each in shared}
    for suite, weight in weights.items():
        if suite not in known:
            there = did_you_mean(suite, known) or f" These runs have {', '.join(known)}."
            raise InputError(f"There is no suite {suite} to give a weight.{there}")
        if isinstance(weight, bool) or not (
            isinstance(weight, int | float) and isfinite(weight) and weight >= 0
        ):
            raise InputError(f"The weight of {suite} must be a number of 0 or more.")
    if not any(weights.get(suite, 1) for suite in known):
        raise InputError("At least one suite needs a weight above 0.")
    counted = {suite: weights.get(suite, 1) for suite in sheets if weights.get(suite, 1)}
    # A race may have stopped a model before the first item of a small suite.
    having = {suite: {at for at, own in sheets[suite].items() if own.planned} for suite in counted}
    most = max(having.values(), key=len, default=set[int]())
    counted = {suite: weight for suite, weight in counted.items() if having[suite] >= most}
    return {suite: weight / sum(counted.values()) for suite, weight in counted.items()}


def estimate_of(parts: Sequence[tuple[float, Sheet]]) -> Estimate | None:
    """None unless each part has a score."""
    known = [
        (weight, Estimate(own.column.mean, own.column.interval))
        for weight, own in parts
        if own.column.mean is not None
    ]
    return weighted_estimate(known) if parts and len(known) == len(parts) else None


def _before_review(parts: Sequence[tuple[float, Sheet]]) -> float | None:
    known = [weight * own.before_review for weight, own in parts if own.before_review is not None]
    is_shown = len(known) == len(parts) and any(own.is_reviewed for _, own in parts)
    return round(sum(known), 9) if is_shown else None


def _rows(
    entrants: Sequence[Entrant], parts: Mapping[int, Sequence[tuple[float, Sheet]]], gaps: Gaps
) -> list[Ranked]:
    estimates = {at: estimate_of(own) for at, own in parts.items()}
    rows = []
    for place in positions({at: each and each.score for at, each in estimates.items()}, gaps):
        entrant, estimate = entrants[place.model], estimates[place.model]
        sheets = [sheet for _, sheet in parts[place.model]]
        replies, cost = sum(len(each.costs) for each in sheets), sum(fsum(each.costs) for each in sheets)
        is_priced = replies and not isnan(cost)
        times = sorted(chain.from_iterable(each.seconds for each in sheets))
        complete = all(each.complete for each in sheets)
        folders = dict.fromkeys(each.run.folder for each in sheets) or entrant.folders
        rows.append(
            Ranked(
                model=entrant.model,
                label=entrant.label,
                runs=list(map(str, folders)),
                rank=place.rank,
                ranks=place.ranks,
                score=estimate.score if estimate and complete else None,
                mean=estimate.score if estimate else None,
                interval=estimate.interval if estimate else None,
                behind=place.behind,
                most_behind=place.most_behind,
                cost=round(cost, 12) if is_priced else None,
                cost_per_1000=round(1000 * cost / replies, 12) if is_priced else None,
                seconds=percentile(times, 0.5) if times else None,
                n=sum(each.column.items for each in sheets),
                complete=complete,
                sample=any(each.is_sample for each in sheets),
                doubtful=sum(each.doubtful for each in sheets),
                reviewed=any(each.is_reviewed for each in sheets),
                before_review=_before_review(parts[place.model]),
            )
        )
    return rows


# Notes


def _weight_notes(suites: Sequence[Standings], models: int) -> Iterator[Note]:
    counted = [each for each in suites if each.weight]
    if len({each.weight for each in counted}) > 1:
        weights = ", ".join(f"{each.suite} {each.weight:.0%}" for each in counted)
        yield lambda tr: tr("The overall score weighs the suites: {weights}.", weights=weights)
    elif len(counted) > 1:
        yield lambda tr: tr("The overall score is the plain mean of {count} suites.", count=len(counted))
    if others := [str(each.suite) for each in suites if not each.weight]:
        lacking = any(sum(bool(row.n) for row in each.rows) < models for each in suites if not each.weight)
        yield lambda tr: (
            tr("The overall score leaves out {suites}, which not every model has.")
            if lacking
            else tr("The overall score leaves out {suites}.")
        ).format(suites=listed(others, tr))


def _renaming_notes(board: Scoreboard) -> Iterator[Note]:
    def note(old: str, new: str, tr: Translator) -> str:
        return tr("{old} counts as {new}, since they share most of their items.", old=old, new=new)

    return (partial(note, *names) for names in board.renamed.items())


def _pairing_notes(overall: Standings, shared: Sequence[SharedItems]) -> Iterator[Note]:
    for items in shared:
        yield from _sharing_notes(items)
    rows = overall.rows
    if unranked := [row.label for row in rows if row.mean is None and row.complete]:
        yield lambda tr: tr("Not ranked, for want of shared items: {models}.", models=listed(unranked, tr))
        yield lambda tr: tr(HOW_SUITES_PAIR)
    if len({row.n for row in rows if row.n}) > 1:
        yield lambda tr: tr("Each two models are compared on the items that both have scored.")


def _notes(overall: Standings) -> Iterator[Note]:
    rows = overall.rows
    if unfinished := [row.label for row in rows if not row.complete]:
        yield lambda tr: tr(
            "* Provisional: some replies of {models} have no score.", models=listed(unfinished, tr)
        )
    if samples := [row.label for row in rows if row.sample]:
        yield lambda tr: tr("Scored on a sample: {models}.", models=listed(samples, tr))
    if reviewed := [row.label for row in rows if row.reviewed]:
        yield lambda tr: tr("People's reviews count in the scores of {models}.", models=listed(reviewed, tr))
    if doubtful := sum(row.doubtful for row in rows):
        yield lambda tr: tr("Doubtful verdicts count as they stand: {count:,} in all.", count=doubtful)


def _setting_notes(board: Scoreboard) -> Iterator[Note]:
    """Another judge or prompt would make the ranking unfair. Models' own settings are meant to differ."""
    runs = (stored_settings(run, run.plan.subjects[0]) for run in board.runs.values())
    if len(board.runs) > 1 and (names := unlike_settings(list(runs), of_models=False)):
        yield lambda tr: tr("The runs differ in: {settings}.", settings=listed(names, tr))


def _run_notes(board: Scoreboard) -> Iterator[Note]:
    """What makes a score less than it seems: only a part of a suite was asked, or a judge has a say in it."""
    plans = [run.plan for run in board.runs.values()]
    for plan in plans:
        for suite in plan.suites:
            if wording.selection_notes(plan, suite):
                yield partial(_selection_in_words, plan, suite)
    if judges := list(dict.fromkeys(judge.name for plan in plans for judge in plan.judges)):
        yield lambda tr: tr(
            "The verdicts of {judges} count as given, with no correction for a judge's bias.",
            judges=listed(judges, tr),
        )


def _selection_in_words(plan: Plan, suite: SuiteSpec, tr: Translator) -> str:
    return f"{suite.name}: {' '.join(wording.selection_notes(plan, suite, tr))}"


def _sharing_notes(items: SharedItems) -> Iterator[Note]:
    if items.left_out:
        yield lambda tr: tr(
            "{suite}: scores are on the {shared} that the runs share. Left out, as some run lacks them or "
            "has another question or gold: {count:,}.",
            suite=items.suite,
            shared=wording.items(len(items), tr),
            count=items.left_out,
        )
    if apart := [str(run.folder) for run in items.apart]:
        yield lambda tr: tr(
            "{suite}: no item in {runs} is shared with the other runs.",
            suite=items.suite,
            runs=listed(apart, tr),
        )

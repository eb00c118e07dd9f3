"""The report as plain data. What is not here is in no format."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from msgspec import structs

from fire_tui import __version__
from fire_tui.core.plan import Plan, SuiteSpec
from fire_tui.core.tags import check_by
from fire_tui.core.text import one_line
from fire_tui.report.breakdown import Average, Figures, breakdown
from fire_tui.report.categories import RunCategories
from fire_tui.report.comparison import cautions, verdict
from fire_tui.report.document.categories import add_categories
from fire_tui.report.document.judge import is_check, judge_check
from fire_tui.report.document.misses import LONGEST_TEXT, MOST_MISSES, MOST_OF_TRANSCRIPTS, listed
from fire_tui.report.document.provenance import baseline_name, provenance, variant_settings
from fire_tui.report.document.published import SUITES, Data, Row, own_rows, paper
from fire_tui.report.document.redaction import redacted
from fire_tui.report.document.review import open_suspects, review_entries
from fire_tui.report.document.translation import translated
from fire_tui.report.draw.outcomes import Share, losses
from fire_tui.report.language import Translator
from fire_tui.report.pairing import ModelRun, compare
from fire_tui.report.people import JudgeAndPeople, judge_and_people
from fire_tui.report.race import decision_lines
from fire_tui.report.ranking import Weights, entrants_of, rank
from fire_tui.report.results import SuiteResult, summary, with_episodes
from fire_tui.report.standings import Standings
from fire_tui.runner.options import ReportOptions
from fire_tui.stats.cost import Spend, total_cost
from fire_tui.store.folders import split_model
from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import RunReader
from fire_tui.store.records import misses, records_at, successes
from fire_tui.store.scoreboard import Scoreboard, Source, sources_named

_EXAMPLES = 5


class ReportedResult(SuiteResult, kw_only=True):
    run: str
    marks: list[str]
    matrix_total: Figures | None
    earned: float
    losses: list[Share]
    miss_count: int
    misses: list[Data]
    examples: list[Data]  # episodes that went right


class ReportedAverage(Average):
    run: str


class _Run(RunReader):
    """Sums its calls once, for both its status and the report."""

    _spends: list[Spend] | None = None

    def spending(self) -> list[Spend]:
        if self._spends is None:
            self._spends = super().spending()
        return self._spends


class _Names:
    """What the report calls each run and model: never by a path."""

    def __init__(self, folders: Sequence[Path], board: Scoreboard) -> None:
        self.runs = dict(zip(folders, distinct(one_line(folder.name) for folder in folders), strict=True))
        entrants = entrants_of(board)
        models = list(dict.fromkeys(each.model for each in entrants))
        shown = dict(zip(models, distinct(one_line(redacted(model)) for model in models), strict=True))
        counts = Counter(each.model for each in entrants)
        self.model_count = len(models)
        self.labels: dict[Source, str] = {}
        self._instead = {str(folder): name for folder, name in self.runs.items()} | shown
        for each in entrants:
            label = shown[each.model] + f" ({self.runs[each.folders[0]]})" * (counts[each.model] > 1)
            self.labels |= {Source(folder, each.model): label for folder in each.folders}
            self._instead[each.label] = label
        self._instead |= {suite: one_line(redacted(suite)) for suite in board.suites}

    def of_run(self, folder: Path) -> dict[str, str]:
        return {source.model: label for source, label in self.labels.items() if source.folder == folder}

    def within(self, text: str) -> str:
        """A name, or a sentence that holds some."""
        changed = sorted((name for name, own in self._instead.items() if name != own), key=len, reverse=True)
        if not changed:
            return text
        return re.sub("|".join(map(re.escape, changed)), lambda found: self._instead[found[0]], text)

    def in_standings(self, standings: Standings) -> Standings:
        rows = [
            structs.replace(
                row,
                model=self.within(row.model),
                label=self.within(row.label),
                runs=list(map(self.within, row.runs)),
            )
            for row in standings.rows
        ]
        return structs.replace(standings, suite=standings.suite and self.within(standings.suite), rows=rows)


def document(
    named: Sequence[str | Path],
    options: ReportOptions | None = None,
    weights: Weights | None = None,
    *,
    text: bool = True,
) -> Data:
    """Each name is RUN or RUN:MODEL, or a judge's check."""
    options = options or ReportOptions()
    tr = Translator(options.language)
    with ExitStack() as stack:
        stores: dict[Path, RunReader] = {}
        sources: list[Source] = []
        for name in named:
            folder, wanted = split_model(str(name))
            if (path := folder.resolve()) not in stores:
                stores[path] = stack.enter_context(_Run(folder))
            if wanted or not is_check(stores[path]):
                sources += [Source(path, each.model) for each in sources_named([name])]
        board = Scoreboard(list(dict.fromkeys(sources)))
        names = _Names(list(stores), board)
        results = sum(len(board.runs[source.folder].keys) for source in board.sources)
        whole: Data = {
            "version": __version__,
            "written": datetime.now(UTC).isoformat(timespec="seconds"),
            **{key: one_line(getattr(options, key), 2000) for key in ("title", "purpose", "author")},
            "signers": list(map(one_line, options.signers)),
            "language": options.language,
            "text": text,
            "limits": {
                "misses_per_result": max(MOST_MISSES // (results or 1), 1),
                "characters_per_text": LONGEST_TEXT,
            },
            "models": names.model_count,
            "has_categories": False,
            **_ranking(board, names, weights, tr),
            **{key: [] for key in ("results", "groups", "decisions", "categories", "weak_spots")},
            **{key: [] for key in ("reviews", "checks", "runs")},
        }
        rows: dict[str, list[Row]] = {table: [] for table in SUITES}
        categories = {folder: RunCategories(run) for folder, run in board.runs.items()}
        if options.by:
            check_by(options.by, [tags for each in categories.values() for tags in each.tags.values()])
        spends = []
        for folder, store in stores.items():
            run, labels = names.runs[folder], names.of_run(folder)
            own = [each for each in store.spending() if each.role != "model" or each.model in labels]
            spends += own
            whole["runs"].append({"run": run, **provenance(store, own, labels, text, tr)})
            if is_check(store):
                whole["checks"].append({"run": run, **judge_check(store, tr)})
            else:
                _add_results(whole, rows, store, names, run, labels)
                add_categories(whole, categories[folder], store, labels, options.by)
                whole["reviews"] += review_entries(store, run, labels, text, tr)
                whole["runs"][-1]["suspects"] = open_suspects(store, labels)
    one_of_each = {label: (board.runs[each.folder].plan, each.model) for each, label in names.labels.items()}
    whole["variants"] = variant_settings(list(one_of_each.values()), list(one_of_each), text, tr)
    whole["weak_spots"].sort(key=lambda spot: spot["p"])
    return whole | {
        "cost": total_cost(spends),
        "paper": paper(rows, options.paper),
        "comparison": _comparison(names, tr),
    }


def _ranking(board: Scoreboard, names: _Names, weights: Weights | None, tr: Translator) -> Data:
    if not board.sources:
        return {"ranking": [], "suites": []}
    found = rank(board, weights)
    overall = names.in_standings(found.overall)
    return {
        "ranking": overall.rows,
        "suites": list(map(names.in_standings, found.suites)),
        "findings": overall.findings(tr),
        "weighing": [names.within(note(tr)) for note in found.weighing],
        "cautions": [names.within(note(tr)) for note in found.unlike],
    }


def _comparison(names: _Names, tr: Translator) -> Data | None:
    """Of exactly two models, the reader wants to know whether they really differ."""
    if len(names.labels) != 2:
        return None
    a, b = names.labels
    found = compare(ModelRun(*a), ModelRun(*b))
    verdicts = [
        " ".join(
            translated(line, tr)
            for line in (verdict(replace(each, name=redacted(each.name))), *cautions(each))
        )
        for each in found.suites
    ]
    if not verdicts:
        return None
    return {"a": names.labels[a], "b": names.labels[b], "verdicts": verdicts, "alike": not found.differences}


def _add_results(
    whole: Data, rows: dict[str, list[Row]], store: RunReader, names: _Names, run: str, labels: dict[str, str]
) -> None:
    view, tr = StoredRun(store), Translator(whole["language"])
    summed, suites = with_episodes(summary(view), store), {suite.name: suite for suite in view.plan.suites}
    graded, missed = judge_and_people(store), misses(store)
    went_right = successes(store) if view.plan.has_episodes and whole["text"] else {}
    for result in (each for each in summed.results if each.model in labels):
        model, suite = result.model, result.suite
        cut = breakdown(view, model, suite)
        own: Data = {"run": run, "model": labels[model], "suite": names.within(suite)}
        most = whole["limits"]["misses_per_result"]
        own_misses = missed.get((model, suite), [])
        examples = went_right.get((model, suite), [])[
            : min(most, _EXAMPLES) * view.plan.has_episodes_in(suite)
        ]
        room = MOST_OF_TRANSCRIPTS * most // MOST_MISSES
        result.judge_and_people = _with_names(graded.get((model, suite)))
        result.notes = [translated(redacted(names.within(note)), tr) for note in result.notes]
        is_sample = bool(result.sample) or _is_cut_short(suites[suite], store)
        whole["results"].append(
            ReportedResult(
                **structs.asdict(result) | own,
                marks=_marks(result, view.plan, is_sample),
                matrix_total=Figures.of(cut.matrix.total) if cut.matrix else None,
                earned=cut.overall.points / (cut.overall.done or 1),
                losses=losses(cut.overall, tr),
                miss_count=len(own_misses),
                misses=listed(
                    records_at(store, model, own_misses[:most]), view.plan, room, tr, text=whole["text"]
                ),
                examples=listed(records_at(store, model, examples), view.plan, room, tr, text=True),
            )
        )
        for table, row in own_rows(
            cut, suites[suite], view.plan, own, is_sample, bool(result.review)
        ).items():
            rows[table].append(row)
    for group in (each for each in summed.groups if each.model in labels):
        group.model = labels[group.model]
        whole["groups"].append(ReportedAverage(**structs.asdict(group), run=run))
    if decision := summed.decision:
        path, baseline = view.plan.baseline, baseline_name(view.plan)
        models = [labels.get(each) or redacted(each.replace(path, baseline)) for each in decision.models]
        said = (line.replace(path, baseline) for line in decision_lines(view))
        lines = [translated(redacted(names.within(line)), tr) for line in said]
        whole["decisions"].append({"run": run, "status": decision.status, "models": models, "lines": lines})


def _with_names(figures: JudgeAndPeople | None) -> JudgeAndPeople | None:
    if figures:
        names = distinct(one_line(redacted(name)) for name in figures.by_judge)
        figures.by_judge = dict(zip(names, figures.by_judge.values(), strict=True))
    return figures


def _is_cut_short(suite: SuiteSpec, store: RunReader) -> bool:
    """Whether --limit left some of its items out. Where its size was not kept, reaching the limit says so."""
    if (limit := store.plan.limit) is None:
        return False
    if suite.available:
        return suite.available > limit
    stored = sum(each.items for each in store.strata.values() if each.suite == suite.name)
    return stored >= limit or bool(store.plan.shard or store.plan.scored_from)


def _marks(result: SuiteResult, plan: Plan, is_sample: bool) -> list[str]:
    marks = {
        "provisional": not result.complete,
        "sample": is_sample,
        "subset": plan.where,
        "one shard": plan.shard,
        "custom copy": result.custom,
        "failures count as 0": plan.count_failed_as_zero,
    }
    return [mark for mark, holds in marks.items() if holds]


def distinct(names: Iterable[str]) -> list[str]:
    """Numbers the names that have become alike."""
    labels: list[str] = []
    for name in names:
        label, number = name, 1
        while label in labels:
            number += 1
            label = f"{name} #{number}"
        labels.append(label)
    return labels

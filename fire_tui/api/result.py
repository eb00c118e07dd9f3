"""Runs, and their ranking, as Python values."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.json import Decoder

from fire_tui.core import jsonio
from fire_tui.core.errors import FireError, InputError, with_keywords
from fire_tui.core.options import as_list
from fire_tui.report import ranking
from fire_tui.report.export import export_rows
from fire_tui.report.race import Decision
from fire_tui.report.ranking import Ranking, Weights
from fire_tui.report.results import run_result
from fire_tui.runner.options import KEYWORDS
from fire_tui.store.folders import as_folder
from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import RunReader
from fire_tui.store.scoreboard import Scoreboard, sources_named

AnyPath = str | os.PathLike[str]
_OBJECT = Decoder(dict[str, Any])


@dataclass(frozen=True)
class Score:
    model: str
    suite: str
    score: float | None  # 0 to 100; None until every reply has a score
    interval: tuple[float, float] | None  # 95%
    n: int  # items that have a score
    is_sample: bool = False  # `precision` or `until_decided` asked only some of the suite
    before_review: float | None = None  # the score without people's reviews, where the run has any


@dataclass(frozen=True)
class Result:
    """A run as it stood when it was read. It holds no file open."""

    folder: Path
    complete: bool
    scores: tuple[Score, ...]
    cost: float | None  # US dollars; None is unknown
    notice: str  # what stopped the run, if anything did
    summary: dict[str, Any] = field(repr=False)  # what --json prints
    decision: Decision | None = None  # with `until_decided`; it prints as a sentence

    def __fspath__(self) -> str:
        """So that it can be given wherever a run's folder can."""
        return str(self.folder)

    def score(self, suite: str | None = None, model: str | None = None) -> float:
        """One final score. It raises rather than let a partial one into a training curve."""
        found = [each for each in self.scores if suite in (None, each.suite) and model in (None, each.model)]
        if len(found) != 1:
            there = ", ".join(f"{each.model} on {each.suite}" for each in self.scores)
            raise InputError(f"Name one suite and model. This run has {there}.")
        if found[0].score is None and self.complete:
            raise FireError(f"The race stopped {found[0].model} before any item of {found[0].suite}.")
        if found[0].score is None:
            raise FireError(f"The run in {self.folder} is incomplete: resume it. {self.notice}".strip())
        return found[0].score

    def by(self, *tags: str) -> list[dict[str, Any]]:
        """Scores by one or two tags: a row for each model, suite and category, as in a result's `by`."""
        from fire_tui.report.categories import RunCategories

        if not all(isinstance(tag, str) for tag in tags):
            raise InputError('by() takes the names of tags, such as by("product", "channel").')
        try:
            tables = RunCategories(self.folder).by(tags)
        except InputError as error:
            raise InputError(str(error).replace("--by", "by()")) from None
        return [
            {"model": model, "suite": table.suite} | _plain(each)
            for table in tables
            for model in table.tallies
            for each in table.scores(model)
            if table.has_tags
        ]

    @property
    def weak_spots(self) -> list[dict[str, Any]]:
        """The categories that score lower than chance explains, the surest first."""
        return list(self.summary.get("weak_spots", ()))

    def rows(self) -> Iterator[dict[str, Any]]:
        """One for each reply, as `fire-tui export` gives them, read from the disk as they are needed."""
        with RunReader(self.folder) as store:
            yield from map(_plain, export_rows(store))


def open_run(folder: AnyPath) -> Result:
    """Reads a run, finished or not, and changes nothing in it."""
    with RunReader(as_folder(Path(folder)).absolute()) as store:
        run = run_result(StoredRun(store))
    scores = tuple(
        Score(
            each.model, each.suite, each.score, each.interval, each.n, bool(each.sample), each.before_review
        )
        for each in run.results
    )
    summary, notice = _plain(run), with_keywords(run.notice, KEYWORDS)
    return Result(
        store.folder, run.status == "complete", scores, summary["cost"], notice, summary, run.decision
    )


def rank(*runs: AnyPath | list[AnyPath], weights: Weights | None = None) -> Ranking:
    """Ranks the models of these runs, as `fire-tui rank` does. It prints as that command's text.

    Each is a folder, "RUN:MODEL", a `Result` or a list of those. `weights` gives suites a weight other than
    1, or is "items".
    """
    names = [os.fspath(each) for run in runs for each in as_list(run)]
    if not names:
        raise InputError("Name at least one run to rank.")
    if not (weights is None or weights == "items" or isinstance(weights, Mapping)):
        raise InputError('weights must be a dictionary of numbers by suite, or "items".')
    return ranking.rank(Scoreboard(sources_named(names)), weights, weak_spots=True)


def _plain(fields: object) -> dict[str, Any]:
    """With lists for tuples and text for enumerations, as in the commands' JSON."""
    return jsonio.decode(jsonio.encode(fields), _OBJECT)

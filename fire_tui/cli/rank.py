"""The commands that set many results side by side: rank and trend."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from fire_tui.cli.gates import Gate, gated
from fire_tui.cli.options import PRINTING, options
from fire_tui.core.errors import Exit, InputError

if TYPE_CHECKING:
    from fire_tui.report.ranking import Ranking, Weights
    from fire_tui.store.scoreboard import Scoreboard

WEIGHTS = click.option(
    "--weight",
    "weights",
    multiple=True,
    metavar="SUITE=N",
    help="A suite's weight in the overall score, where each has 1. `items` weighs them by their items.",
)


@click.command()
@click.argument("names", nargs=-1, metavar="[RUN[:MODEL]]...")
@WEIGHTS
@gated()
@options("by", *PRINTING)
def rank(
    names: tuple[str, ...],
    by: tuple[str, ...],
    weights: tuple[str, ...],
    gate: Gate,
    no_tui: bool,
    as_json: bool,
) -> int:
    """Rank all the models of these runs, by suite and overall: by default, of the latest run.

    Each has the best and the worst rank that the evidence allows, from the items that the runs share.
    """
    from fire_tui.cli.output import print_json
    from fire_tui.cli.terminal import is_interactive
    from fire_tui.report import ranking
    from fire_tui.store.folders import latest
    from fire_tui.store.scoreboard import Scoreboard, sources_named

    gate.begin("--fail-under")
    given = read_weights(weights)
    board = Scoreboard(sources_named(names or [latest()]))
    if is_interactive() and not (no_tui or as_json or by or gate.is_set):
        ranking.rank(board, given)  # A weight that names no suite is an error, and no screen.
        from fire_tui.cli.screens import show_dashboard
        from fire_tui.ui.dashboard.ranking import Wanted

        show_dashboard(board.runs, ranked=Wanted(board.sources, given))
        board.follow()
    found = ranking.rank(board, given, weak_spots=True)
    if by:
        _print_by(board, found, by, as_json)
    elif as_json:
        print_json(found.fields())
    else:
        from fire_tui.report.draw.ranking import print_ranking

        print_ranking(found, sys.stdout)
    if gate.is_set:
        gate.hold_stored_scores((*source, ()) for source in board.sources)
        return gate.decide()
    scored = sum(row.mean is not None for row in found.overall.rows)
    return Exit.COMPLETE if scored >= min(len(found.overall.rows), 2) else Exit.INCOMPLETE


def read_weights(texts: Sequence[str]) -> "Weights | None":
    if list(texts) == ["items"]:
        return "items"
    weights: dict[str, float] = {}
    for text in texts:
        suite, _, number = text.rpartition("=")
        if suite in weights:
            raise InputError(f"--weight names {suite} twice.")
        try:
            weights[suite] = float(number if suite else "")
        except ValueError:
            raise InputError(f"--weight must be SUITE=NUMBER, or `items` alone, and not {text}.") from None
    return weights or None


def _print_by(board: "Scoreboard", found: "Ranking", by: Sequence[str], as_json: bool) -> None:
    from fire_tui.cli.output import print_json
    from fire_tui.report.category_ranks import MOST_PRINTED, fields_by, parts_by, rank_by

    ranks = rank_by(board, by, None if as_json else MOST_PRINTED)
    if as_json:
        print_json(fields_by(found, ranks))
    else:
        from fire_tui.report.draw.terminal import print_parts

        print_parts(partial(parts_by, found, ranks), sys.stdout)


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="RUN[:MODEL]...")
@gated(regression="Exit 5 if a model's latest run is significantly worse than the one before it.")
@options("as_json", by="Hold each category of this tag to the gates too.")
def trend(names: tuple[str, ...], by: tuple[str, ...], gate: Gate, as_json: bool) -> int:
    """Draw each model's scores over these runs, in the order in which they began.

    Each change is tested on the items that the two runs share. The gates apply to each model's latest run.
    """
    from fire_tui.cli.output import print_json
    from fire_tui.report import trend as trends
    from fire_tui.store.scoreboard import Scoreboard, sources_named

    gate.begin("--fail-under, --fail-on-regression or --margin")
    if by and not gate.is_set:
        raise InputError("With trend, --by names the categories that a gate holds, so it needs one.")
    board = Scoreboard(sources_named(names))
    found = trends.trend(board)
    if as_json:
        print_json(trends.trend_fields(found))
    else:
        from fire_tui.report.draw.terminal import print_parts
        from fire_tui.report.draw.trend import trend_parts

        print_parts(lambda canvas, width: trend_parts(found, canvas, width), sys.stdout)
    if not gate.is_set:
        return Exit.COMPLETE
    _hold_the_latest(board, gate)
    if gate.on_regression and not as_json and any(each.since_first for each in found):
        print("The gate tests only the latest change, so its interval and p may be smaller.")
    return gate.decide()


def _hold_the_latest(board: "Scoreboard", gate: Gate) -> None:
    """On each suite, a model's latest run is compared with the one before, on the items of the table."""
    from fire_tui.report import pairing
    from fire_tui.report.trend import histories

    # For each two results, the earlier run's name for each suite, with the later run's.
    pairs: dict[tuple[pairing.ModelRun, pairing.ModelRun], dict[str, str]] = {}
    latest: dict[pairing.ModelRun, list[str]] = {}
    for history in histories(board).values():
        for suite in board.suites:
            having = [(run, model) for run, model in history if suite in run.suites]
            steps = [pairing.ModelRun(run.folder, model) for run, model in having]
            names = [run.suites[suite] for run, _ in having]
            if steps:
                latest.setdefault(steps[-1], []).append(names[-1])
            if len(steps) > 1:
                pairs.setdefault((steps[-2], steps[-1]), {})[names[-2]] = names[-1]
    gate.hold_stored_scores((*result, suites) for result, suites in latest.items())
    catalogue: pairing.Catalogue = {}
    compare = partial(pairing.compare, catalogue=catalogue, by=gate.by, unchanged_only=True)
    comparisons = []
    for pair, suites in pairs.items() if gate.on_regression else ():
        found = compare(*pair, renamed={old: new for old, new in suites.items() if old != new})
        found.suites = [each for each in found.suites if each.name in suites.values()]
        comparisons.append(found)
    gate.hold_differences(comparisons, only_shared=True)

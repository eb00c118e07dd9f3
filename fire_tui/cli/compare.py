"""fire-tui compare"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from fire_tui.cli.gates import Gate, gated
from fire_tui.cli.options import PRINTING, options
from fire_tui.core.errors import InputError

if TYPE_CHECKING:
    from fire_tui.report.pairing import Catalogue, ModelRun


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", required=False, metavar="[B]")
@click.option(
    "-m",
    "--model",
    "models",
    multiple=True,
    metavar="MODEL",
    help="The model of both runs; twice, A's and B's.",
)
@click.option("--details", is_flag=True, help="Print every exam, sector, pillar and cell.")
@gated(regression="Exit 5 if B is significantly worse on a suite, and 3 if it lacks any of A's items.")
@options("by", *PRINTING)
def compare(
    first: str,
    second: str | None,
    models: tuple[str, ...],
    details: bool,
    by: tuple[str, ...],
    gate: Gate,
    no_tui: bool,
    as_json: bool,
) -> int:
    """Compare B with A, item by item: overall, and by exam, sector, pillar, cell or your own tags.

    A and B are each RUN or RUN:MODEL. One run with two models needs no B. The gates apply to B,
    and open no dashboard. With a gate, B may hold several models: each is compared with its
    namesake in A, or with A's one model.
    """
    from fire_tui.cli.output import print_json
    from fire_tui.cli.terminal import is_interactive
    from fire_tui.core.errors import Exit
    from fire_tui.report.comparison import comparison_json, comparison_lines
    from fire_tui.store.folders import models_in

    gate.begin("--fail-under, --fail-on-regression or --margin")
    several = _several(first, second, gate) if gate.is_set and second and not models else []
    catalogue: Catalogue = {}
    found = [gate.compare(a, b, catalogue) for a, b in several or [_sides(first, second, models)]]
    has_pairs = any(suite.overall for suite in found[0].suites)
    # The dashboard knows a suite by one name.
    if (
        has_pairs
        and is_interactive()
        and not (no_tui or as_json or details or gate.is_set or found[0].renamed)
    ):
        from fire_tui.cli.screens import show_dashboard

        show_dashboard(dict.fromkeys((found[0].b.folder, found[0].a.folder)), found[0], by=by)
        found = [gate.compare(each.a, each.b) if each.incomplete else each for each in found]
    if as_json:
        print_json(
            {"comparisons": list(map(comparison_json, found))} if several else comparison_json(found[0])
        )
    else:
        print("\n\n".join("\n".join(comparison_lines(each, details=details)) for each in found), flush=True)
    if not gate.is_set:
        return Exit.COMPLETE if has_pairs else Exit.INCOMPLETE
    gate.hold_differences(found)
    held = models_in(found[0].b.folder) if several else [found[0].b.model]
    gate.hold_stored_scores((found[0].b.folder, model, ()) for model in held)
    for each in () if gate.on_regression else found:
        paired = bool(each.suites) and all(suite.overall for suite in each.suites)
        if reasons := each.incomplete or ["A and B have a suite with no pairs, or none in common."] * (
            not paired
        ):
            gate.undecided("fail-under", each.b.model, "the comparison", " ".join(reasons))
    return gate.decide()


def _several(first: str, second: str, gate: Gate) -> "list[tuple[ModelRun, ModelRun]]":
    """The pairs to gate, if B names several models. One that only A has leaves the gate undecided."""
    from fire_tui.report.pairing import ModelRun
    from fire_tui.store.scoreboard import sources_named

    olds, news = ([ModelRun(*each) for each in sources_named([name])] for name in (first, second))
    if len(news) < 2:
        return []
    if len(olds) == 1:
        return [(olds[0], new) for new in news if new != olds[0]]
    pairs = [(old, new) for new in news for old in olds if old.model == new.model]
    for old in olds if gate.on_regression and pairs else ():
        if all(old.model != new.model for new in news):
            gate.undecided("regression", old.model, "every suite", f"B lacks {old.model}, which A has.")
    return pairs


def _sides(first: str, second: str | None, models: Sequence[str]) -> "tuple[ModelRun, ModelRun]":
    """Which two models, of which runs, were named."""
    from fire_tui.cli.terminal import command_line
    from fire_tui.report.pairing import ModelRun
    from fire_tui.store.folders import find_model, models_in, split_model

    sides = [split_model(first), split_model(second or first)]
    unnamed = sum(not model for _, model in sides)
    if len(models) > unnamed:
        raise InputError("Too many models: name one for A and one for B, as RUN:MODEL or with -m.")
    if second is None and not models and unnamed:
        models = models_in(run := sides[0][0])
        if len(models) > 2:
            two = (f"{run}:{each}" for each in models[:2])
            raise InputError(
                f"{run} holds {', '.join(models)}, and compare takes two.\n"
                f"Name them as RUN:MODEL: {command_line('compare', *two)}\n"
                f"Or rank them all: {command_line('rank', run)}"
            )
        if len(models) < 2:
            raise InputError(f"{run} holds {', '.join(models)}. Name a second run.")
    picks = iter([*models, *models, "", ""])
    a, b = (ModelRun(folder, find_model(folder, model or next(picks))) for folder, model in sides)
    if second is None and a == b:
        raise InputError(f"A and B are both {a.model}. Name a second run, or another model as RUN:MODEL.")
    return a, b

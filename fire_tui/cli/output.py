"""How a command ends: its result on stdout, how to go on, and the gates for CI."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from fire_tui.cli.terminal import command_line
from fire_tui.core import jsonio
from fire_tui.core.errors import BudgetError, RejectedError, SettingsError
from fire_tui.core.plan import HTTP, PYTHON, Plan, base_name
from fire_tui.core.text import lazy_pattern, printable
from fire_tui.core.types import Outcome
from fire_tui.report.race import decision_of
from fire_tui.report.results import (
    add_analysis,
    cause_lines,
    disagreement_lines,
    result_fields,
    spending,
    summary,
    usage_lines,
    with_disagreements,
    with_episodes,
)
from fire_tui.report.reuse import reuse_lines
from fire_tui.report.stream import ForgivingStream
from fire_tui.stats.status import RunView
from fire_tui.store.reader import RunReader

_BUDGET_RESERVE = 1.25  # later replies may be longer
_NOT_RAW = lazy_pattern("[\u2028\u2029\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def print_json(value: object) -> None:
    # Escapes keep it valid JSON in any locale, and harmless in a terminal.
    print(json.dumps(value))


def print_jsonl(rows: Iterable[object]) -> None:
    to_terminal = sys.stdout.isatty()
    for row in rows:
        line = jsonio.encode(row)
        # JSON leaves these raw, but readers take the first three for line ends, and terminals obey the rest.
        if to_terminal or _has_line_end(line):
            line = _NOT_RAW.sub(lambda found: f"\\u{ord(found[0]):04x}", line.decode()).encode()
        sys.stdout.buffer.write(line + b"\n")


def _has_line_end(line: bytes) -> bool:
    # Looking for one byte is many times quicker, and most lines have neither.
    has_separator = 0xE2 in line and (b"\xe2\x80\xa8" in line or b"\xe2\x80\xa9" in line)
    return has_separator or (0xC2 in line and b"\xc2\x85" in line)


def print_result(view: RunView, as_json: bool, *, details: bool = False, by: Sequence[str] = ()) -> None:
    _print_outcome(view, as_json, details, by)
    for line in cause_lines(view):
        ForgivingStream(sys.stderr).write(f"{line}\n")


def _print_outcome(view: RunView, as_json: bool, details: bool, by: Sequence[str]) -> None:
    if step := view.plan.step:
        from fire_tui.cli.endings import end_step

        with RunReader(view.folder) as store:
            end_step(step.name, store, as_json)
        return
    if as_json:
        print_json(result_fields(view, by))
    else:
        from fire_tui.report.draw.terminal import print_results

        with RunReader(view.folder) as store:
            result, spends = (
                with_disagreements(with_episodes(summary(view), store), store),
                spending(view, store),
            )
            reuse = reuse_lines(store)
        print_results(view, sys.stdout, result, analysis := add_analysis(result, view, by), details=details)
        list_command = printable(command_line("export", view.folder, "--disagreements"))
        for line in (*usage_lines(spends), *reuse, *disagreement_lines(result, list_command)):
            print(line)
        if any(Outcome.GRADED in each.outcomes and not each.judge_and_people for each in result.results):
            print(f"To check the judge against people: {printable(command_line('grade', view.folder))}")
        if analysis.ranking and not details:
            print(f"Plots of cost and time: {printable(command_line('rank', view.folder))}")
            print(f"Each model's tables: {printable(command_line('view', view.folder, '--details'))}")
    sys.stdout.flush()


def resume_command(folder: Path, plan: Plan, *options: str) -> str:
    """With the user's code named again, since a stored run starts none by itself."""
    sources = () if plan.scored_from else plan.tool_sources
    code = [each.argument for each in sources if each.label != "calculator"]
    for role, spec in plan.callees:
        if spec.provider == PYTHON:
            code.append(f"{'-m' if role == 'model' else f'--{role}'} {shlex.quote(base_name(spec.name))}")
    return printable(" ".join([command_line("resume", folder, *options), *dict.fromkeys(code)]))


def how_to_go_on(run: RunView, error: BaseException | None = None) -> str:
    """After a run that is incomplete. A command that is offered must not end in the same way."""
    command, tally = resume_command(run.folder, run.plan), run.totals.overall()
    if isinstance(error, BudgetError):
        return _with_more_budget(run, error)
    anew = "A run keeps its models and their settings. Correct them, and start a new run in a new folder."
    if isinstance(error, SettingsError):
        if not tally.scored:
            return anew
        return f"{anew}\nIf it is the server that has changed, put it back, and then: {command}"
    if isinstance(error, RejectedError):
        return f"Put that right first. Resume with: {command}"
    unscored = tally.outcomes.get(Outcome.FAILED, 0) + tally.outcomes.get(Outcome.UNJUDGED, 0)
    if not (unscored and tally.done == tally.planned):
        return f"Resume with: {command}"
    for role, spec in run.plan.callees:
        own = run.totals.overall(spec.name) if role == "model" and spec.provider == HTTP else None
        if own and own.outcomes.get(Outcome.FAILED) == own.planned:
            return (
                f"Every call to {printable(spec.name)} failed. {anew}\n"
                f"If the fault was the service's, mend that, and then: {command}"
            )
    return f"Try the {unscored:,} without a score again, or add --count-failed zero: {command}"


def _with_more_budget(run: RunView, error: BudgetError) -> str:
    from decimal import ROUND_UP, Context

    tally, spent = run.totals.overall(), run.status().cost
    if spent and tally.done:
        lead = "Resume with a budget that should finish it"
        wanted = error.least + _BUDGET_RESERVE * spent * (tally.planned - tally.done) / tally.done
    else:
        lead, wanted = "Resume with a budget that lets it go on", 2 * error.least
    rounded = Context(prec=2, rounding=ROUND_UP).create_decimal(repr(wanted))
    return f"{lead}: {resume_command(run.folder, run.plan, '--budget', f'{rounded:f}')}"


def how_to_race_on(run: RunView) -> str:
    """What can still be learnt after a race that is over."""
    if not (decision := decision_of(run)):
        return ""
    if decision.status == "open":
        sides = [decision.baseline, run.folder] if decision.baseline else [run.folder]
        named = [word for model in decision.models[:2] for word in ("-m", model) if len(run.plan.models) > 2]
        return f"One test of all the items may say more: {printable(command_line('compare', *sides, *named))}"
    if not run.plan.stops or decision.baseline:
        return ""
    command = resume_command(run.folder, run.plan)
    closer = f"For a closer look: {command} --margin {decision.margin / 2:g}\n" * (decision.status == "tie")
    return f"{closer}To ask every item: {command} --no-until-decided"

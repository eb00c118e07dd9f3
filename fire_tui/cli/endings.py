"""What a workshop step does once its calls are made, whether its own command or `resume` made them."""

from typing import Any

import msgspec

from fire_tui.cli.output import print_json
from fire_tui.cli.terminal import command_line
from fire_tui.core.text import printable
from fire_tui.judging import check, check_text
from fire_tui.judging.rubric_steps import DraftResult, finish_drafting, finish_validating
from fire_tui.report.results import usage_fields, usage_lines
from fire_tui.solvers.workshop import CHECK, DATASET, DRAFT, VALIDATE
from fire_tui.store.reader import RunReader


def end_step(name: str, store: RunReader, as_json: bool) -> None:
    """Each ending must cope with a run that is incomplete."""
    endings = {DRAFT: end_draft, VALIDATE: end_validate, CHECK: end_check, DATASET: end_dataset}
    endings[name](store, as_json)


def end_draft(store: RunReader, as_json: bool) -> None:
    print_draft(finish_drafting(store), store, as_json)


def print_draft(result: DraftResult, store: RunReader | None, as_json: bool) -> None:
    lines = [f"Rubrics drafted into {result.out}: {len(result.drafted):,}."]
    lines += _listed("Kept as the file has them", result.kept)
    lines += [f"No rubric for {item_id}: {why}" for item_id, why in result.failed.items()]
    for item_id, failures in result.proposer_failures.items():
        lines += [f"{item_id} was merged without {name}, which {why}" for name, why in failures.items()]
    lines += [f"Still to draft: {result.pending:,}."] if result.pending else []
    lines += [f"Next: {command_line('rubric', 'review', result.out)}"] if result.drafted else []
    _print(_run(store) | msgspec.to_builtins(result), lines, store, as_json)


def end_validate(store: RunReader, as_json: bool) -> None:
    result = finish_validating(store)
    lines = [f"Passed: {len(result.passed):,}. Flagged: {len(result.flagged):,}."]
    lines += [f"  {item_id}: {flag}" for item_id, flags in result.flagged.items() for flag in flags]
    lines += _listed("Accepted by a person despite a flag", result.overruled)
    lines += _listed("Rejected, and left out", result.rejected)
    lines += _listed("Changed since, so to be validated again", result.changed)
    lines += _listed("Too few replies are graded to say", result.ungraded)
    if result.ungraded:
        lines.append(f"To grade replies: {command_line('grade', store.folder, '--grader', 'NAME')}")
        lines.append(f"Then, to finish: {command_line('resume', store.folder)}")
    if result.flagged:
        lines.append(f"To mend the flagged ones: {command_line('rubric', 'review', result.rubrics)}")
    lines += [f"Items for `run` in {result.out}: {result.written:,}."] if result.written else []
    _print(_run(store) | msgspec.to_builtins(result), lines, store, as_json)


def _listed(label: str, ids: list[str]) -> list[str]:
    more = f" and {len(ids) - 20:,} more" if len(ids) > 20 else ""
    return [f"{label}: {', '.join(ids[:20])}{more}."] if ids else []


def end_check(store: RunReader, as_json: bool) -> None:
    found = check.findings(store)
    _print(found, list(check_text.lines(found)), store, as_json)


def end_dataset(store: RunReader, as_json: bool) -> None:
    from fire_tui.judging.dataset import write_expanded

    print_dataset(write_expanded(store), store, as_json)


def print_dataset(result: dict[str, Any], store: RunReader | None, as_json: bool) -> None:
    parts = (("To train on", result["train"]), ("Held out", result["held_out"]))
    lines = [f"{name}: {part['rows']:,} in {part['file']}" for name, part in parts]
    lines.append("Grade    " + "".join(f"{grade:>7}" for grade in range(1, 6)))
    for by, counts in result["grades"].items():
        lines.append(f"By {by:<6}" + "".join(f"{count:>7,}" for count in counts.values()))
    lines += [f"Left out, {cause}: {count:,}" for cause, count in result["left_out"].items()]
    _print(result, lines, store, as_json)


def _run(store: RunReader | None) -> dict[str, Any]:
    return {"run": store and str(store.folder)}


def _print(fields: dict[str, Any], lines: list[str], store: RunReader | None, as_json: bool) -> None:
    spends = store.spending() if store else []
    if as_json:
        print_json(fields | usage_fields(spends))
    else:
        print(printable("\n".join([*lines, *usage_lines(spends)])), flush=True)

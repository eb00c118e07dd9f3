"""`rubric draft` and `rubric validate`: starting each, and writing what it found into the rubrics' file."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan, Step, SuiteSpec
from fire_tui.core.types import Item, Outcome, Progress
from fire_tui.judging import rubric_file
from fire_tui.judging.rubric_file import read_questions
from fire_tui.providers.connect import check_ready
from fire_tui.report.disagreements import far_apart, mean_grades
from fire_tui.runner.addresses import place_new
from fire_tui.runner.config import load_config, suite_context
from fire_tui.runner.models import judge_specs
from fire_tui.runner.options import RunOptions
from fire_tui.runner.start import new_plan, with_judges_prompt
from fire_tui.runner.steps import start_step
from fire_tui.scorers.judged.prompting import conversation
from fire_tui.solvers.workshop import DRAFT, UNSCORABLE, VALIDATE, Drafted, Drafting
from fire_tui.store.calls import ReplyKey
from fire_tui.store.create import create_run
from fire_tui.store.grades import people_grades
from fire_tui.store.reader import RunReader
from fire_tui.store.records import all_records
from fire_tui.store.writer import RunWriter


class DraftResult(Struct):
    out: str
    drafted: list[str] = []
    kept: list[str] = []  # the file's own rubric stays
    failed: dict[str, str] = {}
    proposer_failures: dict[str, dict[str, str]] = {}
    pending: int = 0


def start_drafting(
    source: Path, product: Path, synthesizer: str | None, options: RunOptions, progress: Progress
) -> RunWriter | None:
    """None where every question has its rubric in `product` already."""
    rubric_file.check_name(product)
    # This also shows, before anything is spent, that the file can be written.
    with rubric_file.changing(product) as held:
        items = [item for item in read_questions(source) if _needs_rubric(item, held.get(item.id))]
    if not items:
        return None
    proposers, merger = _proposers_and_synthesizer(options.models, synthesizer, options)
    names, order = tuple(spec.name for spec in proposers), tuple(item.id for item in items)
    settings = Drafting(names, merger.name, str(product.resolve()), order)
    specs = tuple({spec.name: spec for spec in (merger, *proposers)}.values())
    return start_step(Step(DRAFT, str(source), asdict(settings)), items, options, progress, specs)


def _needs_rubric(item: Item, entry: rubric_file.Entry | None) -> bool:
    if entry and (entry.item.question, conversation(entry.item)) != (item.question, conversation(item)):
        raise InputError(
            f"{item.id} is another question in the file of rubrics. Delete its row, or change --out."
        )
    return entry is None or not entry.history.text


def _proposers_and_synthesizer(
    names: Sequence[str], synthesizer: str | None, options: RunOptions
) -> tuple[tuple[ModelSpec, ...], ModelSpec]:
    """Proposers take --url and --concurrency as models do, and the synthesizer takes the judge's options."""
    config = load_config(options.config)
    if not (names := names or config.run.model):
        raise InputError("Name the models that propose rubrics with -m, such as -m local.")
    proposers = judge_specs(names, replace(options, judge_concurrency=options.concurrency), config, 1)
    merging = judge_specs([synthesizer or names[0]], options, config, 1)
    placed = place_new(Plan(proposers, (), merging), options, config)
    (merger,) = placed.judges
    for spec in (*placed.models, merger):
        if spec.name == merger.name and spec.urls != merger.urls:
            raise InputError(f"{spec.name} is at two addresses. Give each an alias in fire.toml.")
        check_ready(spec)
    return placed.models, merger


def finish_drafting(store: RunReader) -> DraftResult:
    assert store.plan.step
    settings = msgspec.convert(store.plan.step.settings, Drafting)
    records = {record.item.id: record for record in all_records(store)}
    result = DraftResult(settings.product)
    with rubric_file.changing(Path(settings.product)) as entries:
        for item_id in settings.order:
            record = records.get(item_id)
            if record is None or (verdict := record.verdict) is None:
                result.pending += 1
            elif not verdict.extracted:
                result.failed[item_id] = verdict.reason
            else:
                made = msgspec.json.decode(verdict.extracted, type=Drafted)
                if made.failures:
                    result.proposer_failures[item_id] = made.failures
                if item_id not in entries or not entries[item_id].history.text:
                    history = rubric_file.History(
                        shaped_by="model",
                        synthesizer=settings.synthesizer,
                        candidates=made.candidates,
                        text=made.rubric,
                    )
                    entries[item_id] = rubric_file.new_entry(record.item, history)
                same = entries[item_id].history.text == made.rubric
                (result.drafted if same else result.kept).append(item_id)
    return result


SEPARATION = 1  # the least gap between the best and the worst reply's mean grade
_ROUNDING = 1e-9


class ReplyGrades(Struct):
    """One reply. Each judge and each person counts once."""

    grades: dict[str, float] = {}
    unscorable: list[str] = []  # why, for each grader who could give no grade


def faults(replies: Sequence[ReplyGrades]) -> tuple[str, ...] | None:
    """None where too little is graded to say."""
    found = [f"Cannot be applied: {why}" for reply in replies for why in reply.unscorable][:1]
    graded = [reply.grades for reply in replies if reply.grades]
    widest = max(graded, key=lambda grades: max(grades.values()) - min(grades.values()), default={})
    if far_apart(widest.values()):
        given = ", ".join(f"{name} gave {grade:.3g}" for name, grade in widest.items())
        found.append(f"Graders disagree: on one reply, {given}.")
    means = [fmean(grades.values()) for grades in graded]
    if len(means) < 2:
        return tuple(found) or None
    if max(means) - min(means) < SEPARATION - _ROUNDING:
        given = ", ".join(f"{mean:.3g}" for mean in means)
        found.append(f"Does not tell replies apart: their mean grades are {given}.")
    return tuple(found)


class Validating(Struct, frozen=True):
    """The step's settings."""

    rubrics: str
    product: str


class ValidationResult(Struct):
    rubrics: str
    out: str
    written: int = 0
    passed: list[str] = []
    flagged: dict[str, tuple[str, ...]] = {}
    overruled: list[str] = []  # flagged, and then accepted by a person
    ungraded: list[str] = []
    changed: list[str] = []  # since the replies were graded
    rejected: list[str] = []


def start_validating(
    path: Path, product: Path, only_new: bool, options: RunOptions, progress: Progress
) -> RunWriter:
    rubric_file.check_name(product)
    if product.resolve() == path.resolve():
        raise InputError(f"--out would drop the flagged and rejected rubrics from {path}. Name another file.")
    _refuse_to_lose(product, entries := rubric_file.load(path))
    items = [
        entry.item
        for entry in entries.values()
        if entry.item.rubric
        and entry.history.status != "rejected"
        and not (only_new and entry.history.validated)
    ]
    if not items:
        raise InputError(f"{path} has no rubric left to validate.")
    config = load_config(options.config)
    plan = new_plan(options, config)
    if len(plan.models) * plan.repeats < 2:
        raise InputError("One reply cannot show that a rubric tells replies apart. Add a -m, or --repeats 2.")
    for spec in (*plan.models, *plan.judges):
        check_ready(spec)
    step = Step(VALIDATE, str(path), asdict(Validating(str(path.resolve()), str(product.resolve()))))
    plan = replace(plan, suites=(SuiteSpec(path.stem),), step=step, limit=None, precision=None)
    plan = with_judges_prompt(plan, suite_context(options, config, progress))
    return create_run(options.out, plan, {path.stem: items})


def _refuse_to_lose(product: Path, entries: dict[str, rubric_file.Entry]) -> None:
    """The product is written anew each time, so it may hold nothing that only it has."""
    for item_id, old in rubric_file.load_if_any(product).items():
        source = entries.get(item_id)
        edited = rubric_file.FIELD not in old.row or not (old.history.validated or old.history.flags)
        if edited and (source is None or source.history.text != old.history.text):
            raise InputError(
                f"{product} holds a rubric for {item_id} that would be lost. Move that file away."
            )


def finish_validating(store: RunReader) -> ValidationResult:
    assert store.plan.step
    settings = msgspec.convert(store.plan.step.settings, Validating)
    if not Path(settings.rubrics).exists():
        raise InputError(f"{settings.rubrics} is gone. Put it back, then resume {store.folder}.")
    result = ValidationResult(settings.rubrics, settings.product)
    findings = _findings(store)
    with rubric_file.changing(Path(settings.rubrics)) as entries:
        for item_id, entry in entries.items():
            if entry.history.status == "rejected":
                result.rejected.append(item_id)
            elif item_id in findings:
                entries[item_id] = _with_findings(entry, *findings[item_id], result)
    passed = [entry for entry in entries.values() if _has_passed(entry.history)]
    result.written = len(passed)
    _refuse_to_lose(product := Path(settings.product), entries)
    if passed:
        rubric_file.save((entry.changed(candidates={}) for entry in passed), product)
    else:
        product.unlink(missing_ok=True)  # An earlier one would hold rubrics that have since failed.
    return result


def _has_passed(history: rubric_file.History) -> bool:
    return (
        history.status == "accepted" if history.flags else history.validated and history.status != "rejected"
    )


def _with_findings(
    entry: rubric_file.Entry, tried: Item, flags: tuple[str, ...] | None, result: ValidationResult
) -> rubric_file.Entry:
    history = entry.history
    now = entry.item
    if (tried.messages, tried.reference, tried.rubric) != (now.messages, now.reference, history.text):
        result.changed.append(tried.id)
    elif flags is None:
        result.ungraded.append(tried.id)
    elif not flags:
        result.passed.append(tried.id)
        return entry.changed(status="accepted" if history.reviewed else "draft", flags=(), validated=True)
    elif history.status == "accepted" and history.flags == flags:
        result.overruled.append(tried.id)
    else:
        result.flagged[tried.id] = flags
        return entry.changed(status="flagged", flags=flags, validated=False)
    return entry


def _findings(store: RunReader) -> dict[str, tuple[Item, tuple[str, ...] | None]]:
    plan = store.plan
    replies: defaultdict[ReplyKey, ReplyGrades] = defaultdict(ReplyGrades)
    for given in people_grades(store):
        if given.grade is None:
            replies[given.key].unscorable.append(
                f"{given.grader} marked a reply unscorable. {given.reason}".strip()
            )
        else:
            replies[given.key].grades[given.grader] = given.grade
    closed: defaultdict[int, list[ReplyGrades]] = defaultdict(list)
    for record in all_records(store):
        verdict, reply = record.verdict, replies[record.key]
        if verdict is None or verdict.outcome in (Outcome.FAILED, Outcome.UNJUDGED):
            continue
        if verdict.outcome is Outcome.DONE and verdict.extracted == UNSCORABLE:
            reply.unscorable.append("a judge gave no valid grade, though asked again.")
        reply.grades.update(mean_grades(verdict, plan))
        closed[record.key.item].append(reply)
    # A rubric is neither passed nor flagged while replies to its question are still to come.
    whole = len(plan.models) * plan.repeats
    return {
        item.id: (item, faults(closed[key]) if len(closed[key]) == whole else None)
        for key, _, item in store.items(store.keys)
    }

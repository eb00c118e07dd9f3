"""Makes a run from saved replies, to be scored anew. No model is asked anything but a judge or a reader."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import PYTHON, Plan, SuiteSpec
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.types import Item, Outcome, Progress, Verdict
from fire_tui.prompts import load_templates
from fire_tui.providers.connect import check_ready
from fire_tui.runner.addresses import place_new
from fire_tui.runner.batches import require_batch_api
from fire_tui.runner.config import Config, load_config, suite_context
from fire_tui.runner.models import judge_specs, with_run_limits
from fire_tui.runner.options import RunOptions, given
from fire_tui.runner.resume import resumed_plan
from fire_tui.runner.saved_replies import SavedReplies, open_saved
from fire_tui.runner.start import (
    errata_files,
    inherited_reviews,
    located_suites,
    scorable,
    with_judges_prompt,
    with_new_reader,
    with_pairs_and_tags,
)
from fire_tui.scorers.scoring import Scoring
from fire_tui.store.calls import Saved
from fire_tui.store.create import create_run, refuse_existing_run
from fire_tui.store.writer import RunWriter
from fire_tui.suites.builtin import BUILT_IN
from fire_tui.suites.catalog import open_suites

# Kinds whose gold is plain text, so that one's scorer can stand in for another's.
TEXT_KINDS = ("number", "math", "equivalence")
_NO_REPLY = Verdict(Outcome.FAILED, None, "There is no saved reply.")


def _by_rule(item: Item, options: RunOptions) -> Item:
    if options.scorer and item.kind in TEXT_KINDS:
        item = replace(item, kind=options.scorer, prefers_judge=False)
    if options.tolerance is not None and item.kind == "number":
        item = replace(item, tolerance=options.tolerance)
    return item


def start_rescoring(
    source: Path, options: RunOptions, progress: Progress, by: Sequence[str] = ()
) -> RunWriter:
    if options.out:
        refuse_existing_run(options.out)
    if options.url:
        raise InputError("`score` asks only a judge or a reader. Give --judge-url or --reader-url.")
    config = load_config(options.config)
    replacements = options.prompts or config.folder("prompts")
    context = replace(suite_context(options, config, progress), shots=0, skip_unanswered=False)
    with open_saved(source, context) as saved:
        suites, corrected = _corrections(saved, options.items, context)

        def items(suite: str) -> Iterator[Item]:
            return (_by_rule(corrected.get((suite, item.id), item), options) for item in saved.items(suite))

        plan = replace(
            saved.plan,
            suites=suites,
            scored_from=str(source),
            judges=(),
            precision=None,
            # A baseline's scores were given by the old rules.
            until_decided=saved.plan.until_decided and not saved.plan.baseline,
            baseline="",
            budget=None,
            batch=False,
            count_failed_as_zero=False,
        )
        by_rule = Scoring(plan)
        needs_judge = any(by_rule.needs_judge(item) for suite in plan.suites for item in items(suite.name))
        # With no other judge named, the run's own stays, and what it has said is not bought again.
        same_judge = needs_judge and bool(saved.plan.judges) and not (options.judges or replacements)
        # The same holds for its reader.
        same_reader = bool(saved.plan.reader) and options.reader is None
        of_judge = replace(options, reader_url=())
        if same_judge:
            judges = _as_resumed(replace(saved.plan, reader=None), of_judge).judges
            plan = replace(plan, judges=judges, judge_repeats=options.judge_repeats or plan.judge_repeats)
        elif options.judges or needs_judge:
            plan = with_judges_prompt(with_new_judge(plan, of_judge, config), context)
        reader = given(["reader"], config.run, options).get("reader", "")
        if reader and not same_reader:
            plan = with_new_reader(plan, reader, options, config)
        else:
            alone = replace(saved.plan, judges=(), reader=saved.plan.reader if same_reader else None)
            plan = replace(plan, reader=_as_resumed(alone, replace(options, judge_url=())).reader)
        plan = with_run_limits(plan, options, config)
        require_batch_api(plan)
        _refuse_unnamed_code(plan, options)
        stays = {"model": True, "tool": True, "judge": same_judge, "reader": same_reader}

        def history(suite: str, item_id: str) -> Iterator[Saved]:
            # A judge's opinion of another gold is void. The reader never saw the gold.
            roles = stays | {"judge": same_judge and (suite, item_id) not in corrected}
            return _unscored(saved, suite, item_id, roles)

        checked = {suite.name: scorable(items(suite.name), suite.name, source, plan) for suite in plan.suites}
        return create_run(
            options.out,
            plan,
            with_pairs_and_tags(plan, checked, by, {}),
            history,
            {name: value for name, value in saved.facts.items() if stays.get(name.split()[1], True)},
            saved.position,
            inherited_reviews(saved.runs, errata_files(options, config)),
        )


def _corrections(
    saved: SavedReplies, arguments: Sequence[str], context: SuiteContext
) -> tuple[tuple[SuiteSpec, ...], dict[tuple[str, str], Item]]:
    """The suites as --items leaves them, and the items that it changes, by suite and id."""
    plan = saved.plan
    specs = {suite.name: suite for suite in plan.suites}
    corrected: dict[tuple[str, str], Item] = {}
    # Read as the run read them, so that a prompt differs only where the file does.
    templates = {**context.templates, **plan.prompts}
    context = replace(context, templates=templates, shots=plan.shots, seed=plan.seed, skip_unanswered=True)
    context = replace(context, as_published=plan.as_published)
    for opened in located_suites(arguments, replace(context, shots=0)):
        old = _suite_meant(opened.spec, plan.suites)
        in_file = {item.id: item for item in replace(opened, context=context).items()}
        new = opened.spec.with_documents(
            {each.sha256 for item in in_file.values() for each in item.documents if each.name}
        )
        taken, changed, kept = 0, 0, []
        for item in saved.items(old.name):
            now = in_file.get(item.id)
            # A reply answers the prompt that was sent, and no other.
            if now is None or now.as_put != item.as_put:
                kept.append(item.id)
                continue
            taken += 1
            if (now := replace(now, private=now.private or item.private, documents=item.documents)) != item:
                corrected[old.name, item.id] = now
                changed += 1
        if not taken:
            raise InputError(f"No item of {opened.path} has the id and the prompt of one in {old.name}.")
        note = f"Golds and checks are those of {new.source}. Items that differ: {changed:,} of {taken:,}."
        if kept:
            note += (
                f" Items left as they were, since the file lacks them or has another prompt: {len(kept):,} "
                f"({', '.join(kept[:3])}{', ...' * (len(kept) > 3)})."
            )
        specs[old.name] = replace(
            old,
            sha256=new.sha256,
            has_documents=new.has_documents,
            source=new.source,
            argument=new.argument,
            custom=old.custom or bool(changed and old.name in BUILT_IN),
            notes=(*old.notes, note),
        )
    return tuple(specs.values()), corrected


def _suite_meant(given: SuiteSpec, suites: Sequence[SuiteSpec]) -> SuiteSpec:
    by_place = [suite for suite in suites if given.argument and suite.argument == given.argument]
    found = by_place or [suite for suite in suites if suite.name == given.name] or suites
    if len(found) > 1:
        names = ", ".join(suite.name for suite in suites)
        raise InputError(f"{given.source} is none of this run's suites. Name the file after one of {names}.")
    return found[0]


def changed_suites(plan: Plan) -> Iterator[SuiteSpec]:
    """Those whose file is still where it was, and is no longer what the run read."""
    context = SuiteContext(load_templates(), lambda *_: None)
    for suite in plan.suites:
        # Only a path is opened: a stored name must never load a plugin or start a download.
        path = Path(suite.argument.removeprefix(f"{suite.name}="))
        with suppress(InputError, OSError):
            if suite.sha256 and path.is_absolute() and path.exists():
                (now,) = open_suites([str(path)], replace(context, skip_unanswered=suite.has_documents))
                if (now.whole_spec() if suite.has_documents else now.spec).sha256 != suite.sha256:
                    yield suite


def _as_resumed(before: Plan, options: RunOptions) -> Plan:
    return resumed_plan(replace(before, models=(), budget=None), options)[0]


def _refuse_unnamed_code(plan: Plan, options: RunOptions) -> None:
    """The run may be someone else's, and so may a fire.toml that lies beside it."""
    for role, spec in plan.callees:
        if spec.provider == PYTHON and not (options.judges if role == "judge" else options.reader):
            from fire_tui.runner.applications import not_named

            raise not_named(role, spec, "score")


def with_new_judge(plan: Plan, options: RunOptions, config: Config) -> Plan:
    repeats = options.judge_repeats or config.run.judge_repeats or 1
    judges = judge_specs(options.judges or config.run.judge, options, config, repeats)
    judges = place_new(Plan((), (), judges), options, config).judges
    for spec in judges:
        check_ready(spec)
    return replace(plan, judges=judges, judge_repeats=repeats)


def _ended_early(verdict: Verdict | None) -> bool:
    """Then the stored calls may lack a last reply, and the verdict says why."""
    if verdict is None:
        return False
    return verdict.outcome is (Outcome.TRUNCATED if verdict.episode else Outcome.FAILED)


def _unscored(saved: SavedReplies, suite: str, item_id: str, roles: Mapping[str, bool]) -> Iterator[Saved]:
    held = {(each.model, each.repeat): each for each in saved.history(suite, item_id)}
    position = saved.position(suite, item_id) if saved.position else 0
    for model in saved.plan.models:
        if position >= saved.plan.stops.get(model.name, position + 1):
            continue
        for repeat in range(saved.plan.repeats):
            old = held.get((model.name, repeat), Saved(model.name, repeat))
            own = old.verdict and (old.verdict.before_review or old.verdict)
            yield replace(
                old,
                verdict=None if old.reply and not _ended_early(own) else own or _NO_REPLY,
                earlier=old.verdict or old.earlier,
                calls=tuple(call for call in old.calls if roles[call.role]),
            )

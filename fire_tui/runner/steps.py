"""Begins a workshop step that tests no model. As a run, it has the engine's limits, budget and resume."""

from collections.abc import Sequence
from pathlib import Path

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan, Step, SuiteSpec
from fire_tui.core.types import Item, Progress
from fire_tui.runner.config import load_config, suite_context
from fire_tui.runner.models import with_run_limits
from fire_tui.runner.options import RunOptions
from fire_tui.runner.rescore import with_new_judge
from fire_tui.runner.start import with_judges_prompt
from fire_tui.store.create import create_run, refuse_existing_run
from fire_tui.store.writer import RunWriter


def start_step(
    step: Step,
    items: Sequence[Item],
    options: RunOptions,
    progress: Progress,
    judges: tuple[ModelSpec, ...] = (),
) -> RunWriter:
    """The items' ids must be unique. The step's solver asks its models as judges: those of `options`, or
    else `judges`, where the step has given them their addresses itself."""
    if options.out:
        refuse_existing_run(options.out)
    plan = step_plan(step, options, progress, judges)
    return create_run(options.out, plan, {plan.suites[0].name: items})


def step_plan(
    step: Step, options: RunOptions, progress: Progress, judges: tuple[ModelSpec, ...] = ()
) -> Plan:
    config, suite = load_config(options.config), Path(step.source).stem or "items"
    plan = Plan((), (SuiteSpec(suite),), judges, step=step)
    plan = plan if judges else with_new_judge(plan, options, config)
    if not plan.judges:
        raise InputError("This step needs a judge. Add --judge MODEL.")
    plan = with_judges_prompt(plan, suite_context(options, config, progress))
    return with_run_limits(plan, options, config)

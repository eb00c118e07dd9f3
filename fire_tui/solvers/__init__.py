"""How an item gets answered. A solver is a plain async function of an item and an `Ask`."""

from collections.abc import Awaitable, Sequence
from typing import TYPE_CHECKING

from fire_tui.core.plan import Plan
from fire_tui.core.types import Item, Reply, Request, own_words
from fire_tui.engine.ask import Ask, Solver

if TYPE_CHECKING:
    from fire_tui.tools.calling import Runnable


def ask_once(item: Item, ask: Ask) -> Awaitable[Reply]:
    if not ask.is_application:
        return ask(Request(item.messages))
    words = own_words(item, item.messages[-1]) if item.messages else item.question
    return ask(Request(item.messages, conversation=ask.conversation, question=words))


def solver_for(plan: Plan, tools: "Sequence[Runnable]" = ()) -> Solver:
    if plan.step:
        from fire_tui.solvers.workshop import step_solver

        return step_solver(plan, plan.step)
    if plan.has_episodes:
        from fire_tui.solvers.episode import EpisodeSolver

        return EpisodeSolver(plan, tools)
    return ask_once

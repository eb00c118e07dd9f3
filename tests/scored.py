"""Stored runs made from lists of scores."""

from pathlib import Path

from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.types import Item, Outcome, Reply, Usage, Verdict
from fire_tui.store.calls import Call, Saved
from fire_tui.store.create import create_run

PENDING = "pending"


def scored_run(
    folder, suites, costs=None, seconds=None, first=0, fields=None, prices=None, own=False, **settings
):
    """`suites` has each model's scores by suite. A tuple holds repeats, and None is a failed reply.

    `costs` and `seconds` are for one reply, by model. `fields` gives more of an item's fields by its number.
    With `own`, the suites are a user's files.
    """
    models = list(next(iter(suites.values())))

    def item(number):
        own = {"question": f"Q{number}", "answer": "A"} | (fields(number) if fields else {})
        return Item(f"q{number}", "choice", **own)

    def history(suite, name):
        for model, scores in suites[suite].items():
            repeats = scores[int(name[1:]) - first]
            for repeat, score in enumerate(repeats if isinstance(repeats, tuple) else [repeats]):
                if score != PENDING:
                    reply = Reply("A", usage=Usage(100, 10), seconds=(seconds or {}).get(model, 0.0))
                    call = Call("model", model, reply, cost=(costs or {}).get(model))
                    outcome = {None: Outcome.FAILED, 0: Outcome.WRONG, 100: Outcome.CORRECT}
                    verdict = Verdict(outcome.get(score, Outcome.GRADED), score)
                    yield Saved(model, repeat, () if score is None else (call,), verdict)

    items = {suite: [item(first + n) for n in range(len(of[models[0]]))] for suite, of in suites.items()}
    specs = tuple(ModelSpec(name, "vllm", name, price=(prices or {}).get(name)) for name in models)
    files = tuple(SuiteSpec(name, argument=f"{name}.csv" * own) for name in suites)
    create_run(Path(folder), Plan(specs, files, **settings), items, history).close()
    return Path(folder)


def right(count, of, skip=0):
    """So many right answers, after `skip` wrong ones."""
    return [100 * (skip <= n < skip + count) for n in range(of)]

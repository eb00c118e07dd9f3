"""Joins the shards of a run into one run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, product
from pathlib import Path

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import Plan
from fire_tui.core.text import one_line
from fire_tui.core.types import Role
from fire_tui.engine.reply_checks import same_model
from fire_tui.runner.options import Setting, defining_settings, shown
from fire_tui.runner.saved_replies import from_run
from fire_tui.runner.start import inherited_reviews
from fire_tui.store.calls import Saved
from fire_tui.store.create import create_run, refuse_existing_run
from fire_tui.store.folders import as_folder
from fire_tui.store.reader import RunReader


def merge_runs(folders: Sequence[Path], out: Path | None) -> Path:
    if out:
        refuse_existing_run(out)
    with ExitStack() as stack:
        stores = [stack.enter_context(RunReader(as_folder(folder))) for folder in folders]
        _check_shards(stores)
        _check_alike(stores)
        _check_served(stores)
        parts = [from_run(store) for store in stores]
        plan = _merged_plan([store.plan for store in stores])

        def history(suite: str, item_id: str) -> Iterator[Saved]:
            return chain.from_iterable(part.history(suite, item_id) for part in parts)

        items = {suite.name: chain(*(part.items(suite.name) for part in parts)) for suite in plan.suites}
        facts = {name: value for part in parts for name, value in part.facts.items()}
        with create_run(out, plan, items, history, facts, fills=inherited_reviews(stores)) as merged:
            return merged.folder


def _check_shards(stores: Sequence[RunReader]) -> None:
    for store in stores:
        if store.plan.shard is None:
            raise InputError(f"{store.folder} is not a shard. `merge` joins runs made with --shard I/N.")
        if store.is_running():
            raise InputError(f"{store.folder} is still running. Merge it once it has ended.")
    shards = [store.plan.shard for store in stores if store.plan.shard]
    counts = sorted({count for _, count in shards})
    if len(counts) > 1:
        raise InputError(f"These are shards of different splits, into {' and '.join(map(str, counts))}.")
    times = Counter(index for index, _ in shards)
    for index in times:
        if times[index] > 1:
            same = " and ".join(
                str(store.folder) for store in stores if store.plan.shard == (index, counts[0])
            )
            raise InputError(f"{same} overlap: each is shard {index}/{counts[0]}.")
    if missing := [f"{index}/{counts[0]}" for index in range(1, counts[0] + 1) if index not in times]:
        raise InputError(f"Missing shards: {', '.join(missing)}.")


def _check_alike(stores: Sequence[RunReader]) -> None:
    seen: dict[Setting, tuple[object, Path]] = {}
    for store in stores:
        vouched = {spec.name for _, spec in store.plan.callees if spec.same_model}
        for setting, value in defining_settings(store.plan, store.server_facts()).items():
            if setting.name in ("shard", "count_failed") or (
                setting.name == "weights" and setting.of in vouched
            ):
                continue
            first, where = seen.setdefault(setting, (value, store.folder))
            if value != first:
                name = f"the {setting}" if setting.role else setting
                values = "" if setting.is_prose else f": {shown(first)} and {shown(value)}"
                raise InputError(f"{where} and {store.folder} differ in {name}{values}.")


def _check_served(stores: Sequence[RunReader]) -> None:
    seen: defaultdict[tuple[Role, str], dict[str, Path]] = defaultdict(dict)
    for store in stores:
        for role, spec in store.plan.callees:
            if spec.same_model:
                continue
            names, earlier = store.served_names(role, spec.name), seen[role, spec.name]
            for name, other in product(names, earlier):
                if not same_model(name, other):
                    raise InputError(
                        f"The replies of {spec.name} came from {one_line(other)} in {earlier[other]}, "
                        f"and from {one_line(name)} in {store.folder}. If they are the same, first run "
                        f"`fire-tui resume {store.folder} --same-model`."
                    )
            earlier |= dict.fromkeys(names, store.folder)


def _merged_plan(plans: Sequence[Plan]) -> Plan:
    suites = []
    for suite in plans[0].suites:
        copies = [each for plan in plans for each in plan.suites if each.name == suite.name]
        suites.append(
            replace(suite, notes=tuple(dict.fromkeys(note for each in copies for note in each.notes)))
        )
    closed = any(plan.count_failed_as_zero for plan in plans)
    return replace(plans[0], suites=tuple(suites), shard=None, budget=None, count_failed_as_zero=closed)

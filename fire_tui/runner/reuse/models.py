"""Which of an earlier run's models, judges and readers are the new run's, and why the others are not."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from math import inf
from pathlib import Path

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan
from fire_tui.core.text import as_text
from fire_tui.core.types import Role
from fire_tui.engine.sameness import difference
from fire_tui.providers.connect import first_request
from fire_tui.runner.names import full_name
from fire_tui.scorers.judged.rubric import is_fire_rm
from fire_tui.store.reader import RunReader
from fire_tui.store.reusable import ModelAsAsked, Source

_FROM_A_FILE = "its replies came from a file, which does not say how they were asked"


class ModelPairs:
    """Adds to `sources` one for each of the plan's callees."""

    def __init__(self, store: RunReader, plan: Plan, sources: list[Source], vouched: bool) -> None:
        self._store, self._sources, self._vouched = store, sources, vouched
        self.run = as_text(str(store.folder))
        self._starts = store.plans_by_start()
        self._facts = store.server_facts()
        # By role and their name there, the number of the source that each of its models has become.
        self.numbers: dict[tuple[str, str], int] = {}
        for role, specs in plan.by_role.items():
            if role == "model" or self.numbers:
                self._match(role, specs)

    def source_of(self, role: str, name_there: str) -> Source:
        return self._sources[self.numbers[role, name_there]]

    def _match(self, role: Role, specs: Sequence[ModelSpec]) -> None:
        """One to one, for two aliases of one model are two draws. Namesakes are matched first."""
        theirs = self._store.plan.by_role[role]
        found: dict[str, Source] = {}
        numbers = {spec.name: len(self._sources) + index for index, spec in enumerate(specs)}
        pairs = [(spec, old) for spec in specs for old in theirs]
        pairs = [(spec, old) for spec, old in pairs if spec.name == old.name or _is_akin(spec, old)]
        for spec, old in sorted(pairs, key=lambda pair: (not _is_akin(*pair), pair[0].name != pair[1].name)):
            if spec.name in found and found[spec.name].was:
                continue
            source = self._source(role, spec, old)
            if source.was and (role, old.name) in self.numbers:
                source = replace(source, was=None, refusal="its replies go to another alias of this model")
            if source.was:
                self.numbers[role, old.name] = numbers[spec.name]
            if source.was or spec.name not in found:
                found[spec.name] = source
        for spec in specs:
            as_role = "" if role == "model" else f" as {role}"
            lack = f"it did not ask {full_name(spec.provider, spec.model)}{as_role}"
            if role == "model" and not any(old.provider for old in theirs):
                lack = _FROM_A_FILE
            self._sources.append(
                found.get(spec.name) or Source(self.run, role, spec.name, refusal=lack, is_new=True)
            )

    def _source(self, role: Role, spec: ModelSpec, old: ModelSpec) -> Source:
        ever = [old, *(each for _, each in self._specs_by_start(role, old.name))]
        weights, sent = (self._facts.get(f"{fact} {role} {old.name}") for fact in ("weights", "sent"))
        # Format 1 had no such setting, and went by the name.
        fire_rm = True if role != "model" and is_fire_rm(old) else old.fire_rm
        was = ModelAsAsked(
            replace(old, same_model=any(each.same_model for each in ever), fire_rm=fire_rm),
            tuple(dict.fromkeys(url for each in ever for url in each.urls)),
            str(weights or ""),
            sent if isinstance(sent, dict) else None,
        )
        source = Source(self.run, role, spec.name, was, self._vouched)
        now = ModelAsAsked(spec, spec.urls)
        # Where it cannot be asked at all, that is said elsewhere.
        with suppress(InputError):
            now = now if spec.is_application else replace(now, sent=first_request(spec))
        refusal = (difference(source, now) or self._file_change(spec)) if old.provider else _FROM_A_FILE
        return replace(source, was=None, refusal=refusal) if refusal else source

    def _specs_by_start(self, role: Role, name: str) -> list[tuple[float, ModelSpec]]:
        return [(at, spec) for at, plan in self._starts for spec in plan.by_role[role] if spec.name == name]

    def _file_change(self, spec: ModelSpec) -> str:
        """The embedded server tells only the size of its weights, which a new checkpoint does not change."""
        if not (spec.embedded and spec.model) or self._vouched:
            return ""
        created = datetime.fromisoformat(self._store.fact("created", str) or "1970-01-02").timestamp()
        (first_reply,) = self._store.db.select("min(at) FROM calls")[0]
        with suppress(OSError):
            file = Path(spec.model).stat()
            if max(file.st_mtime, file.st_ctime) > min(created, first_reply or inf):
                return "its file has been written since; if it is the same, start again with --same-model"
        return ""

    def last_retry(self, model: str) -> tuple[float, bool] | None:
        """When `resume --retry truncated` last raised the limit, and whether it did so only once.

        The replies from before are no fair sample of the old limit either, since they lack the cut ones.
        """
        last = next(spec for spec in self._store.plan.models if spec.name == model)
        limits = [(at, spec.sampling.max_tokens) for at, spec in self._specs_by_start("model", model)]
        limits.append((inf, last.sampling.max_tokens))
        if rises := [at for (_, old), (at, new) in pairwise(limits) if old != new]:
            return rises[-1], len(rises) == 1
        # `score` and `merge` copy the calls, but not the starts that would tell them apart.
        query = "1 FROM calls WHERE state = 'superseded' AND role = 'model' AND callee = ?"
        query += " AND json_extract(body, '$.finish') = 'length' LIMIT 1"
        return (inf, False) if self._store.db.select(query, model) else None


def _is_akin(one: ModelSpec, other: ModelSpec) -> bool:
    return (one.provider, one.model) == (other.provider, other.model)

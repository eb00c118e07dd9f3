"""Takes an earlier run's reply in place of buying one, where the model and the request are the same."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from fire_tui.core.text import one_line
from fire_tui.core.types import Reply, Role
from fire_tui.engine.client import Client
from fire_tui.engine.clients import Clients
from fire_tui.engine.sameness import difference
from fire_tui.store.calls import Call, ReplyKey, Row, Slot
from fire_tui.store.reusable import (
    REMOVE,
    SOURCES,
    Candidates,
    ModelAsAsked,
    Source,
    fingerprint,
    names_only_reused,
    results_with_replies,
    reused_count,
    sources_of,
)
from fire_tui.store.writer import RunWriter

# Sets aside the reused replies of a role and a callee, so that they are asked for; and why.
Withdraw = Callable[[Role, str, Callable[[Reply], bool], str], None]


class Reuse:
    """Nothing is taken until the servers have said what they serve."""

    def __init__(self, store: RunWriter, clients: Clients, withdraw: Withdraw) -> None:
        self._store, self._clients, self._withdraw = store, clients, withdraw
        self._sources = sources_of(store)
        self._candidates = Candidates(store)
        self._specs = {(role, spec.name): spec for role, spec in store.plan.callees}
        self._open: dict[int, Client] = {}  # by their sources' numbers
        self._unconfirmed: list[Client] = []
        self._recorded: set[Client] = set()
        self._taken: list[Row] = []
        self.count = 0
        self.recount()

    def recount(self) -> None:
        self.count = reused_count(self._store)

    @property
    def notice(self) -> str:
        """Why a model's replies are all being bought. One that was added beside others is no surprise."""
        served = {(each.role, each.callee) for each in self._sources if not each.refusal}
        for each in self._sources:
            if (each.role, each.callee) not in served and not (each.is_new and served):
                return one_line(f"Nothing is reused for {each.callee}: {each.refusal}", 300)
        return ""

    def open(self) -> None:
        """Call it once every client's servers have been checked."""
        for client in self._clients.all:
            client.checks.identity.only_reused = names_only_reused(self._store, client.role, client.spec.name)
            self._compare(client, has_replied=False)
            self._unconfirmed.append(client)

    def results_of(self, model: str) -> tuple[bytes, bytes]:
        """A byte for each item and repeat, twice: 1 where a reply waits, and 1 where none does."""
        held = bytes(results_with_replies(self._store, model))
        return (held, held.translate(bytes.maketrans(b"\0\1", b"\1\0"))) if any(held) else (b"", b"")

    def has_replies_of(self, model: str) -> bool:
        return any((client.role, client.spec.name) == ("model", model) for client in self._open.values())

    def confirm(self) -> None:
        """Only a model's first reply shows which of our defaults its server takes today."""
        for client in [each for each in self._unconfirmed if each.pool.most_used.latencies]:
            self._unconfirmed.remove(client)
            if why := self._compare(client, has_replied=True):
                self._withdraw(client.role, client.spec.name, lambda _: True, why)

    def _compare(self, client: Client, *, has_replied: bool) -> str:
        """Opens the sources that agree with it. Returns why one that was open is so no longer."""
        spec, sent = self._specs[client.role, client.spec.name], client.pool.most_used.provider.sent
        now, lost = ModelAsAsked(spec, spec.urls, client.checks.identity.weights, dict(sent)), ""
        for number, source in enumerate(self._sources):
            if source.was and (source.role, source.callee) == (client.role, spec.name):
                if has_replied and number not in self._open:
                    continue
                source.refusal = difference(source, now, has_replied=has_replied)
                if not source.refusal:
                    self._open[number] = client
                elif self._open.pop(number, None):
                    lost = source.refusal
                    source.was = None  # or a resume would take them again
        self._store.set_fact(SOURCES, self._sources)
        return lost

    def take(
        self,
        key: ReplyKey,
        slot: Slot,
        digest: bytes,
        held: Sequence[Call],
        accepts: Callable[[Reply], bool],
    ) -> Call | None:
        """The call, now stored as this run's. `held` is what the result has so far."""
        is_first = (slot[0], slot[2]) == ("model", 0)
        first = next((call for call in held if (call.role, call.turn) == ("model", 0)), None)
        # Later turns and opinions come only with the reply that they followed.
        if not (self._open and (is_first or (first and first.origin))):
            return None
        root = fingerprint(first) if first and not is_first else None
        found = self._candidates(key, slot)
        for _, number, its_root, call in found:
            if (
                number in self._open
                and root in (None, its_root)
                # A judge's call of format 1 has no hash. It was copied only if its prompt is unchanged.
                and call.request_hash in (None, digest)
                and not any(self._is_same_draw(call, other) for other in held)
                and accepts(call.reply)
                and self._admits(number, call.reply.served_model)
            ):
                self._taken += [
                    (each.row,) for each in found if each.call is call or self._is_same_draw(call, each.call)
                ]
                self._record_server(self._open[number], self._sources[number])
                call = call if call.request_hash else replace(call, request_hash=digest)
                self._store.add_free_call(key, call)
                self.count += 1
                return call
        return None

    def _is_same_draw(self, one: Call, other: Call) -> bool:
        """Also under another name, for a panel may have one model twice."""
        if (one.role, one.turn, one.sample, one.at) != (other.role, other.turn, other.sample, other.at):
            return False
        models = {spec.model for (_, name), spec in self._specs.items() if name in (one.callee, other.callee)}
        return one.reply == other.reply and len(models) == 1

    def _admits(self, number: int, served: str) -> bool:
        source = self._sources[number]
        if not (rival := self._open[number].checks.identity.admit_reused(served)):
            return True
        source.refusal = one_line(f"its replies came from {served}, and this run's from {rival}", 200)
        source.was = None
        del self._open[number]
        self._store.set_fact(SOURCES, self._sources)
        return False

    def _record_server(self, client: Client, source: Source) -> None:
        """A run that has bought nothing must still say who gave its replies, and how they were asked."""
        if client.has_replied or client in self._recorded:
            return
        self._recorded.add(client)
        who = f"{client.role} {client.spec.name}"
        self._store.set_fact(f"weights {who}", client.checks.identity.weights)
        if source.was and source.was.sent is not None:
            self._store.set_fact(f"sent {who}", source.was.sent)

    def drop_taken(self) -> None:
        """Call it after a flush. One that a kill leaves is harmless: the stored call comes first."""
        if self._taken:
            taken, self._taken = self._taken, []
            self._store.saver.write((REMOVE, taken))

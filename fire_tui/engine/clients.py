"""Makes the client of each model, judge and reader of a run, and saves what they learn of their servers."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from urllib.parse import urlsplit

from fire_tui.core import jsonio
from fire_tui.core.plan import ModelSpec
from fire_tui.core.protocols import Quota
from fire_tui.core.types import Role
from fire_tui.engine.budget import Budget, Extras
from fire_tui.engine.client import Client
from fire_tui.engine.in_flight import InFlight
from fire_tui.engine.rate_limit import RateLimiter
from fire_tui.engine.reply_checks import Identity, ReplyChecks
from fire_tui.engine.retries import OtherItems
from fire_tui.providers.batches import has_batch_api
from fire_tui.providers.connect import connect
from fire_tui.stats.cost import FREE
from fire_tui.stats.totals import Totals
from fire_tui.store.batches import unclosed_batches
from fire_tui.store.calls import ReplyKey
from fire_tui.store.writer import RunWriter

# For the store, the terminal and idle connections.
_OTHER_FILES = 64
# So few items left may be all that ever fail: a share of the run, a larger one if it is being closed, and
# no more than have all been tried.
_LEFTOVERS, _LEFTOVERS_IF_CLOSING, _MOST_LEFTOVERS = 0.1, 0.5, 128


class Clients:
    def __init__(
        self,
        store: RunWriter,
        totals: Totals,
        callees: Sequence[tuple[Role, ModelSpec]],
        in_flight: InFlight,
    ) -> None:
        self._store = store
        self.in_flight = in_flight
        # Replies since then that held no verdict count against a judge's tries, though a batch brings each.
        self.asking_since = time.time()
        batched = {(batch.role, batch.callee) for batch in unclosed_batches(store)}
        batched |= {(role, spec.name) for role, spec in callees if store.plan.batch and has_batch_api(spec)}
        self.use_batches = bool(batched)
        self.applications = {spec.name for spec in store.plan.models if spec.is_application}
        self._id_starts: dict[str, str] = {}
        self._saved_facts: dict[str, object] = {}
        self.budget = Budget(store.plan.budget, store.spending())
        specs = [spec for _, spec in callees]
        limiters = {account: RateLimiter(_ceiling(account, specs)) for account in map(_account, specs)}

        is_closing = store.plan.count_failed_as_zero and store.reopened is None

        def others(role: Role, spec: ModelSpec, has_replied: bool) -> OtherItems:
            if not has_replied:
                return OtherItems(only_leftovers=False, failed_before=())
            tally = totals.overall(spec.name if role == "model" else None)
            few = min(tally.planned * (_LEFTOVERS_IF_CLOSING if is_closing else _LEFTOVERS), _MOST_LEFTOVERS)
            failed = [key for key in store.reopened or () if role != "model" or key.model == spec.name]
            failed += store.fact(f"failing {role} {spec.name}", list[ReplyKey]) or ()
            return OtherItems(only_leftovers=tally.planned - tally.done <= few, failed_before=failed)

        def client(role: Role, spec: ModelSpec) -> Client:
            providers = connect(spec, always_limited=bool(self.budget.limit) and spec.price != FREE)
            weights = store.fact(f"weights {role} {spec.name}", str)
            limiter, has_replied = limiters[_account(spec)], weights is not None
            identity = Identity(spec, weights or "", store.served_names(role, spec.name))
            checks = ReplyChecks(spec, identity, must_close=store.plan.count_failed_as_zero)
            other_items = others(role, spec, has_replied)
            kind: Callable[..., Client] = Client
            if (role, spec.name) in batched:
                from fire_tui.engine.batches.client import BatchClient

                kind = partial(BatchClient, store=store)
            made = kind(
                role, spec, providers, limiter, in_flight, self.budget, checks, has_replied, other_items
            )
            if extras := store.fact(f"billed {role} {spec.name}", Extras):
                made.pricing.allow_for(extras)
            return made

        self.by_name = {(role, spec.name): client(role, spec) for role, spec in callees}
        self.all = list(self.by_name.values())
        self.models = [each for each in self.all if each.role == "model"]
        # The reader shares the judges' workers.
        self.judges = [each for each in self.all if each.role != "model"]

    def conversation_id(self, key: ReplyKey) -> str:
        """In the shape of a UUID, which some services insist on."""
        if not (start := self._id_starts.get(key.model)):
            own = blake2b(jsonio.encode((self._store.fact("created", str), key.model))).hexdigest()
            start = self._id_starts[key.model] = f"{own[:8]}-{own[8:12]}-4{own[12:15]}-8"
        return f"{start}{key.repeat:03x}-{key.item:012x}"

    def save_server_facts(self) -> None:
        for client in self.all:
            who = f"{client.role} {client.spec.name}"
            if client.pricing.is_paid:
                self._save_fact(f"billed {who}", client.pricing.extras)
            if client.has_replied:
                self._save_fact(f"failing {who}", client.others.passed)
                self._save_fact(f"weights {who}", client.health.identity.weights)
            if (sent := client.sent) is not None:
                self._save_fact(f"sent {who}", dict(sent))

    def fit_open_files(self) -> None:
        """Each request holds a socket. Raise the process's limit, and send fewer where it stays too low."""
        if sys.platform == "win32":
            return
        import resource

        pools = [client.pool for client in self.all]
        wanted = sum(pool.ceiling for pool in pools)
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        enough = 2 * wanted + _OTHER_FILES
        if 0 < soft < enough:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(enough, hard) if hard > 0 else enough, hard))
            room = (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _OTHER_FILES) * 0.8
            for pool in pools:
                pool.ceiling = max(1, min(pool.ceiling, int(pool.ceiling * room / wanted)))

    async def close(self) -> None:
        for client in self.all:
            await client.close()

    def _save_fact(self, name: str, value: object) -> None:
        if self._saved_facts.get(name) != value:
            self._saved_facts[name] = value
            self._store.set_fact(name, value)


def _account(spec: ModelSpec) -> tuple[str, frozenset[str]]:
    """An account is one key at one host."""
    return spec.key_env, frozenset(urlsplit(url).netloc for url in spec.urls)


def _ceiling(account: tuple[str, frozenset[str]], specs: Sequence[ModelSpec]) -> Quota:
    sharing = [spec for spec in specs if _account(spec) == account]
    return Quota(
        min((spec.rpm for spec in sharing if spec.rpm), default=None),
        min((spec.tpm for spec in sharing if spec.tpm), default=None),
    )

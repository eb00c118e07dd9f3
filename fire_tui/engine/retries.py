"""Whose fault a failure is, and so whether and when its call is tried again.

Other items tell. Where they fail too, one after another, the server is down and the item is not to blame.
Where a share of them fail and then succeed, it is chance. Where they succeed, the fault is the item's own.
"""

import asyncio
import random
from collections.abc import Iterable
from math import log
from typing import TYPE_CHECKING

from tenacity import RetryCallState

from fire_tui.core.errors import RateLimitError, TransientError, UnavailableError
from fire_tui.core.text import one_line
from fire_tui.core.types import Request
from fire_tui.engine.budget import CallRecord
from fire_tui.store.calls import ReplyKey

if TYPE_CHECKING:
    from fire_tui.engine.prompt_cache import CacheUse

# An item that is told to come back later than this is left for `resume`.
LONGEST_RETRY_AFTER_SECONDS = 900.0
# Fewer failing items than this say nothing about their server.
ITEMS_FOR_OUTAGE = 5
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 8.0
# How many recent requests the share of failures is taken over, and the most that is put down to chance.
_RECENT, _MOST_CHANCE = 200, 0.8


def _by_chance(share: float, odds: float) -> float:
    """The most failures in a row that chance gives, at these odds."""
    return log(odds) / log(min(share, _MOST_CHANCE)) if share else 0.0


class Pending:
    """A call that has no reply yet."""

    task: asyncio.Task[object]  # that awaits it, where it is asked live
    # These stay on the class until something fails, so that a call with no fault costs little.
    errors: tuple[str, ...] = ()
    was_rate_limited = False  # at the last attempt
    was_unavailable = False  # at any attempt
    first_failure = 0  # a reply to a request with a higher `serial` has passed it
    failed_before = False  # before a resume, and while others were answered
    billed = 0  # failed attempts that may have been billed
    lost = 0  # attempts that were given up for their silence
    beyond_context = 0  # it needs an address whose context is larger than this
    cache_use: "CacheUse | None" = None  # where it has to do with a prefix cache
    # The latest attempt's numbers: among the model's, the account's and its address's.
    serial = at_account = at_address = 0
    _patience = 1.0
    _backoffs = 0
    _wait = 0.0
    is_out_of_tries = False

    def __init__(self, request: Request, label: str, record: CallRecord, number: int) -> None:
        self.request, self.label, self.record = request, label, record
        self.number = number  # among the model's calls

    def failed(self, error: TransientError, *, tries: int | None, wait: float | None = None) -> None:
        """It uses up one of `tries`, unless that is None. With no `wait`, the call backs off."""
        self.errors += (one_line(str(error), 200),)
        if wait is None:
            self._backoffs += bool(tries) or self.was_rate_limited
            wait = min(_FIRST_WAIT_SECONDS * 2.0 ** min(self._backoffs - 1, 10), _LONGEST_BACKOFF_SECONDS)
        self._wait = max(error.retry_after or 0.0, wait * random.uniform(0.5, 1.0))
        if tries:
            self._patience -= 1 / tries
            self.is_out_of_tries = self._patience < 1e-9 or self._wait > LONGEST_RETRY_AFTER_SECONDS

    def is_given_up(self, _: RetryCallState) -> bool:
        return self.is_out_of_tries

    def wait(self, _: RetryCallState) -> float:
        return self._wait


class OtherItems:
    """How one model's calls are faring."""

    def __init__(self, *, only_leftovers: bool, failed_before: Iterable[ReplyKey]) -> None:
        """With `only_leftovers`, the rest of the run is answered, and these may be all that fail."""
        self.sent = 0
        self.open = 0  # calls that have begun and not ended
        self._only_leftovers = only_leftovers
        # The `first_failure` of each result that has failed and not been answered since; 0 from before.
        self._failing = dict.fromkeys(failed_before, 0)
        self._latest_answered = 0
        self._answers = self._billed_before_answers = 0
        self._first_tries = self._first_failures = 0.0
        self._retries_work = False
        self._seconds = _FIRST_WAIT_SECONDS

    def sending(self, pending: Pending) -> None:
        pending.serial = self.sent = self.sent + 1
        if not pending.errors:
            if self._failing and self._failing.get(pending.record.key) == 0:
                pending.failed_before = True
                return
            self._first_tries += 1
            if self._first_tries > 2 * _RECENT:
                self._first_tries, self._first_failures = self._first_tries / 2, self._first_failures / 2

    def answered(self, pending: Pending, seconds: float) -> None:
        self._latest_answered = max(self._latest_answered, pending.serial)
        self._answers += 1
        if pending.errors or pending.failed_before:
            self._retries_work |= bool(pending.errors)
            self._billed_before_answers += pending.billed
            self._failing.pop(pending.record.key, None)
        self._only_leftovers = False
        self._seconds = seconds

    def failed(self, pending: Pending, error: Exception) -> None:
        self._first_failures += not (pending.errors or pending.failed_before)
        pending.first_failure = pending.first_failure or pending.serial
        # A server that goes down ends its long requests, which quicker ones had passed while it was up.
        if isinstance(error, UnavailableError) and not pending.was_unavailable:
            pending.was_unavailable, pending.first_failure = True, self.sent
        if not (pending.failed_before or isinstance(error, RateLimitError)):
            self._failing[pending.record.key] = pending.first_failure

    @property
    def passed(self) -> list[ReplyKey]:
        """Those that fail while others are answered. A resume meets them first, and all in a row."""
        return [key for key, serial in self._failing.items() if not serial or serial < self._latest_answered]

    @property
    def none_but_failures(self) -> bool:
        return self._first_failures == self._first_tries

    def have_passed(self, pending: Pending) -> bool:
        """Whether one that was sent after its first failure has been answered."""
        return (
            self._only_leftovers or pending.failed_before or 0 < pending.first_failure < self._latest_answered
        )

    @property
    def any_answered(self) -> bool:
        return self._answers > 0

    def may_be_chance(self, pending: Pending) -> bool:
        share = self._first_failures / self._first_tries if self._retries_work else 0.0
        return len(pending.errors) + 1 < _by_chance(share, 1e-6)

    def is_worth_its_bill(self, pending: Pending) -> bool:
        """What may be billed gets further tries only as far as they have been seen to end in replies."""
        share = self._billed_before_answers / (self._billed_before_answers + self._answers or 1)
        return pending.billed + TransientError.tries < _by_chance(share, 1e-8)

    def single_out(self, pending: Pending) -> bool:
        """Whether it keeps failing for its own sake."""
        return self.have_passed(pending) and len(pending.errors) >= 2 and not self.may_be_chance(pending)

    @property
    def short_wait(self) -> float:
        """Waiting does not improve chance, and the last items' waits would add to the run's time."""
        return min(self._seconds / 4, _FIRST_WAIT_SECONDS)


class FailureLog:
    """The requests to one address that failed, by the order of sending: failures come back sooner than
    replies, so by the order of arrival a share of them would look like an outage."""

    def __init__(self) -> None:
        self._sent = self._latest_answered = 0
        self._failed: dict[int, int] = {}  # the call's number, by the request's
        self._refused: set[int] = set()  # those of them that got a 429

    def sending(self) -> int:
        self._sent += 1
        return self._sent

    def answered(self, number: int, *, ends_outage: bool) -> None:
        self._latest_answered = max(self._latest_answered, number)
        if ends_outage:
            self._failed.clear()
            self._refused.clear()

    def refused(self, number: int, call: int) -> None:
        """A 429 shows no outage, nor the end of one: a gateway also sends it while it has no backend."""
        self._add(number, call)
        self._refused.add(number)

    def _add(self, number: int, call: int) -> None:
        self._failed[number] = call
        if len(self._failed) > 10 * _RECENT:
            del self._failed[oldest := next(iter(self._failed))]
            self._refused.discard(oldest)

    def is_outage(self, number: int, call: int, least_items: int) -> bool:
        """Adds a failure, and says whether it is one of more in a row than chance would give."""
        self._add(number, call)
        failed = self._failed
        first = last = number
        while first - 1 in failed:
            first -= 1
        while last + 1 in failed:
            last += 1
        errors = sum(each not in self._refused for each in range(first, last + 1))
        if last < self._latest_answered or errors < ITEMS_FOR_OUTAGE:
            return False
        before = range(max(first - _RECENT, 1), first)
        # A made-up failure and success stand in where little is known.
        share = (sum(each in failed for each in before) + 1) / (len(before) + 2)
        items = len({failed[each] for each in range(first, last + 1)})
        return last - first + 1 >= _by_chance(share, 1e-4) and items >= least_items

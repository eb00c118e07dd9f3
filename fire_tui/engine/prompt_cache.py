"""Gets a model's requests to meet in its servers' prefix caches.

Of the open calls that begin alike, one goes ahead and the others follow it to its address. Where a provider
charges for writing to its cache, a beginning is marked only if another request will read it.
"""

import asyncio
import re
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.protocols import Attempt
from fire_tui.core.types import Reply, Request
from fire_tui.engine.endpoints import Endpoint
from fire_tui.providers.caching import LEAST_CACHED_BYTES, MARKS, Caching, may_be_cached

# Anthropic and DashScope keep a prefix for five minutes after its last use.
_WARM_SECONDS = 270.0
# A prompt is cached once its reply begins, which cannot be seen of one that is not streamed.
_LOOK_SECONDS, _MOST_SECONDS_TO_BEGIN = 0.1, 10.0
# Of a prompt, the least that is worth a wait or a mark.
_LEAST_SHARE = 0.1
# A prefix that so many items have had will come again, though no open call has it.
_COMMON = 8
# Beyond so many followers, a prefix is worth caching on every replica.
_MOST_FOLLOWERS = 15
# A replica may keep failing on a prompt, and yet not be down.
_TRIES_AT_HOME = 2
_MOST_MARKS, _EPISODE_MARKS = 4, 2
# Writing costs a quarter more and reading nine tenths less, so it pays where this share is read.
_BREAK_EVEN = 0.25 / 0.9
_MOST_REMEMBERED = 20_000

# A message's index, and an offset in its content.
Mark = tuple[int, int]


class _Prefix:
    """What is known of one beginning. The values stay on the class until they change."""

    unsent = 0  # open calls that have it and are still to be sent
    leader: "CacheUse | None" = None  # the call that is about to cache it
    warm_until = 0.0
    marks: tuple[Mark, ...] = ()  # with which it was cached: a provider may match block by block
    home: Endpoint | None = None
    followers = 0
    # How many items have had it lately, and the last of them.
    items, label, seen_at = 0, "", 0.0


class _Cut(NamedTuple):
    mark: Mark
    size: int  # in bytes
    prefix: _Prefix


class _Episode(NamedTuple):
    """What a reply leaves for the next turn."""

    home: Endpoint
    shared: tuple[Mark, ...]
    cached: tuple[Mark, ...]  # the end of the last request that was marked, if any
    turn: int
    has_calls: bool


class PromptCache:
    def __init__(self, caching: Caching, *, has_replicas: bool) -> None:
        self.takes_marks = caching in MARKS
        # One server of the user's own finds what is shared by itself, and charges nothing.
        self._follows_prefixes = bool(caching) or has_replicas
        self._prefixes: OrderedDict[bytes, _Prefix] = OrderedDict()
        self._episodes: OrderedDict[str, _Episode] = OrderedDict()
        # By turn: the replies after which an episode could go on, and those after which it did.
        self._could: Counter[int] = Counter()
        self._did: Counter[int] = Counter()

    def use_for(self, request: Request, label: str) -> "CacheUse | None":
        """None where the request has nothing to gain."""
        if self._episodes and (before := self._episodes.pop(request.conversation, None)):
            self._did[before.turn] += not before.has_calls
            return CacheUse(self, request, [], before)
        if self._follows_prefixes and may_be_cached(request):
            return CacheUse(self, request, list(self._cuts(request, label)), None)
        return CacheUse(self, request, [], None) if request.goes_on else None

    def is_likely_to_go_on(self, turn: int) -> bool:
        return self._did[turn] + 1 >= _BREAK_EVEN * (self._could[turn] + 1)

    def keep(self, conversation: str, episode: _Episode) -> None:
        self._could[episode.turn] += 1
        self._did[episode.turn] += episode.has_calls
        self._episodes[conversation] = episode
        if len(self._episodes) > _MOST_REMEMBERED:
            self._episodes.popitem(last=False)

    def _cuts(self, request: Request, label: str) -> Iterator[_Cut]:
        prefixes, now = self._prefixes, asyncio.get_running_loop().time()
        for mark, size, digest in beginnings(request):
            prefix = prefixes.setdefault(digest, _Prefix())
            prefixes.move_to_end(digest)
            if len(prefixes) > _MOST_REMEMBERED:
                prefixes.popitem(last=False)
            prefix.unsent += 1
            prefix.items = (
                prefix.items + (label != prefix.label) if now < prefix.seen_at + _WARM_SECONDS else 1
            )
            prefix.label, prefix.seen_at = label, now
            yield _Cut(mark, size, prefix)


class CacheUse:
    """One call's dealings with the cache, over all its attempts."""

    def __init__(
        self, cache: PromptCache, request: Request, cuts: list[_Cut], before: _Episode | None
    ) -> None:
        self._cache, self._request, self._cuts = cache, request, cuts
        self._loop = asyncio.get_running_loop()
        # Where it should go, while that address is up.
        self.home = before.home if before else None
        self._shared, self._cached = (before.shared, before.cached) if before else ((), ())
        self._turn = before.turn + 1 if before else 0
        self._ends_here: tuple[Mark, ...] = ()
        self._is_sent = self._has_begun = False
        self._failures = 0
        self._followers: list[asyncio.Future[None]] = []
        self._look: asyncio.TimerHandle | None = None

    async def wait_for_leader(self) -> None:
        """Returns once no other call is about to cache a good part of this prompt."""
        if not self._cuts:
            return
        while leader := self._find_leader():
            leader._followers.append(begun := self._loop.create_future())
            await begun
        if (warm := self._warm()) and warm.prefix.followers < _MOST_FOLLOWERS:
            warm.prefix.followers += 1
            self.home = warm.prefix.home
        # Workers that start together must all be known before the first chooses its marks.
        await asyncio.sleep(0)

    def sending(self, request: Request, endpoint: Endpoint, attempt: Attempt) -> Request:
        """The attempt's request, with its marks."""
        self._count_as_sent()
        if self._cuts and not self._has_begun:
            self._shared = self._shared_marks() if self._cache.takes_marks else ()
            self._watch(endpoint, attempt)
        if not self._cache.takes_marks:
            return request
        messages = self._request.messages
        if request.goes_on and self._cache.is_likely_to_go_on(self._turn) and may_be_cached(request):
            self._ends_here = ((len(messages) - 1, len(messages[-1].content)),)
        return marked(replace(request, messages=messages), {*self._shared, *self._cached, *self._ends_here})

    async def marks_in_batch(self, endpoint: Endpoint) -> tuple[Mark, ...]:
        """Only what other requests share: the cache is cold again before an episode's next batch."""
        await asyncio.sleep(0)  # as in `wait_for_leader`
        self._count_as_sent()
        if self._cuts:
            self._shared = self._shared_marks()
            self._begin(endpoint)
        return self._shared

    def answered(self, endpoint: Endpoint, reply: Reply) -> None:
        if self._cuts and not self._has_begun:
            self._begin(endpoint)
        if self._request.goes_on:
            cached = self._ends_here or self._cached
            episode = _Episode(endpoint, self._shared, cached, self._turn, bool(reply.tool_calls))
            self._cache.keep(self._request.conversation, episode)

    def failed(self, endpoint: Endpoint, attempt: Attempt, replicas: Sequence[Endpoint]) -> None:
        if attempt.events and self._cuts and not self._has_begun:
            self._begin(endpoint)
        self.stop_leading()
        self._failures += 1
        if self.home and self._failures % _TRIES_AT_HOME == 0:
            others = (each for each in replicas if each is not endpoint and each.down_since is None)
            self.home = min(others, key=lambda each: each.in_flight, default=endpoint)

    def stop_leading(self) -> None:
        """Also after a failure, so that a call that keeps failing holds up no other."""
        self._count_as_sent()
        if self._look:
            self._look.cancel()
        for cut in self._cuts:
            if cut.prefix.leader is self:
                cut.prefix.leader = None
        while self._followers:
            if not (follower := self._followers.pop(0)).done():
                follower.set_result(None)

    def _find_leader(self) -> "CacheUse | None":
        """It takes the lead itself for whatever is longer than that one's."""
        warm = self._warm()
        for cut in reversed(self._cuts):
            if not self._is_worth(cut, warm):
                break
            if cut.prefix.leader not in (None, self):
                return cut.prefix.leader
            cut.prefix.leader = self
        return None

    def _warm(self) -> _Cut | None:
        now = self._loop.time()
        return next((cut for cut in reversed(self._cuts) if cut.prefix.warm_until > now), None)

    def _is_worth(self, cut: _Cut, beyond: _Cut | None) -> bool:
        return cut.size - (beyond.size if beyond else 0) >= _LEAST_SHARE * self._cuts[-1].size

    def _shared_marks(self) -> tuple[Mark, ...]:
        """Those that read what is cached, and one wherever others stop sharing this prompt."""
        last = self._warm()
        marks = list(last.prefix.marks if last else ())
        wanted = [cut.prefix.unsent + (cut.prefix.items >= _COMMON) for cut in self._cuts]
        for cut, by, by_next in zip(self._cuts, wanted, [*wanted[1:], 0], strict=True):
            if by > by_next and self._is_worth(cut, last):
                marks.append((last := cut).mark)
        most = _MOST_MARKS - _EPISODE_MARKS * self._request.goes_on
        return tuple(marks if len(marks) <= most else [*marks[: most - 1], marks[-1]])

    def _count_as_sent(self) -> None:
        if not self._is_sent:
            self._is_sent = True
            for cut in self._cuts:
                cut.prefix.unsent -= 1

    def _watch(self, endpoint: Endpoint, attempt: Attempt) -> None:
        if self._look:
            self._look.cancel()
        if attempt.events or self._loop.time() > attempt.started + _MOST_SECONDS_TO_BEGIN:
            self._begin(endpoint)
        else:
            self._look = self._loop.call_later(_LOOK_SECONDS, self._watch, endpoint, attempt)

    def _begin(self, endpoint: Endpoint) -> None:
        self._has_begun, marks, now = True, self._shared, self._loop.time()
        for mark, _, prefix in self._cuts:
            if mark in marks or not self._cache.takes_marks:
                if prefix.warm_until < now:
                    prefix.home, prefix.followers = endpoint, 0
                prefix.warm_until = now + _WARM_SECONDS
                prefix.marks = tuple(each for each in marks if each <= mark)
        self.stop_leading()


def marked(request: Request, marks: Iterable[Mark]) -> Request:
    messages = list(request.messages)
    for index, offset in sorted(marks):
        messages[index] = replace(messages[index], cache_at=(*messages[index].cache_at, offset))
    return replace(request, messages=tuple(messages))


# A prompt is cut only after a line. A question comes last, so all the last paragraphs are tried, and before
# them lines that are ever further apart.
_LINE_END = re.compile(r"\n\s*")
_LAST_PARAGRAPHS, _GROWTH = 8, 1.15


def beginnings(request: Request) -> Iterator[tuple[Mark, int, bytes]]:
    """Where the prompt could be cut, each with the size and the hash of all that comes before."""
    tools = jsonio.encode(request.tools) if request.tools else b""
    digest, size, characters = blake2b(tools, digest_size=16), len(tools), len(tools)
    if size >= LEAST_CACHED_BYTES:
        yield (0, 0), size, digest.digest()
    for index, message in enumerate(request.messages):
        digest.update(jsonio.encode((message.role, message.tool_calls)))
        start, text = 0, message.content
        inside = _offsets(text, characters) if message.role in ("system", "user") else ()
        for end in (*inside, len(text)):
            digest.update(piece := text[start:end].encode(errors="replace"))
            start, size = end, size + len(piece)
            # A reply's own blocks go back unchanged, and so unmarked.
            if size >= LEAST_CACHED_BYTES and piece and not (message.tool_calls or message.native):
                yield (index, end), size, digest.digest()
        characters += len(text)


def _offsets(text: str, before: int) -> list[int]:
    """None leaves a blank piece, which Anthropic refuses."""
    first, last = len(text) - len(text.lstrip()), len(text.rstrip())
    offsets, at = set(), max(first, LEAST_CACHED_BYTES // 3 - before)
    while found := _LINE_END.search(text, at, last):
        offsets.add(found.end())
        at = int((before + found.end()) * _GROWTH) - before
    for _ in range(_LAST_PARAGRAPHS):
        if (last := text.rfind("\n\n", first, last)) < 0 or not (found := _LINE_END.match(text, last)):
            break
        offsets.add(found.end())
    return sorted(offsets)

"""Decides whether a reply may be scored: only if it is whole, and from the model that was asked."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fire_tui.core.errors import (
    InputError,
    OtherModelError,
    SettingsError,
    TransientError,
    UnusableError,
    WrongRepliesError,
    did_you_mean,
)
from fire_tui.core.plan import ModelSpec
from fire_tui.core.protocols import Attempt, Evidence, ServerInfo
from fire_tui.core.text import lazy_pattern, one_line
from fire_tui.core.transcript import arguments_of
from fire_tui.core.types import Reply, Request
from fire_tui.engine.ollama_context import OllamaContext

if TYPE_CHECKING:
    from fire_tui.engine.tool_parser import ToolParsers

_IF_SAME = "If they are the same, add --same-model."

# Takes replies that were stored as good out of the score, so that they are asked for again: which, and why.
Withdraw = Callable[[Callable[[Reply], bool], str], None]

# What hosts put around a model's name: `us.anthropic.` and `-v1:0` at Bedrock, a default tag, a tier.
_HOSTS_ADDITIONS = lazy_pattern(
    r"^(?:[a-z]+\.)?(?:anthropic|amazon|meta|mistral|cohere|openai|qwen|deepseek)\.(?=[a-z])"
    r"|(?:-v\d:\d|[:-]latest|@main|\.gguf|:free|:nitro|:floor)$"
)
_SNAPSHOT = lazy_pattern(r"[-@_](20\d\d-?\d\d-?\d\d|\d\d-20\d\d|\d\d-\d\d|\d{6}|\d{4}|00\d)$")


@lru_cache(maxsize=256)
def _model_and_snapshot(name: str) -> tuple[str, str]:
    bare = _HOSTS_ADDITIONS.sub("", name.lower().rstrip("/").rpartition("/")[2])
    model, snapshot, *_ = *_SNAPSHOT.split(bare), ""
    return re.sub(r"[\W_]", "", model), snapshot.replace("-", "")


def _alike(first: str, second: str) -> bool:
    """A name with no date stands for any snapshot, but two dates are two models."""
    (model, snapshot), (other, its_snapshot) = _model_and_snapshot(first), _model_and_snapshot(second)
    return model == other and (snapshot == its_snapshot or not (snapshot and its_snapshot))


def _parts(served: str) -> tuple[str, str]:
    """The model behind a gateway, if known, and the name in the reply."""
    behind, _, name = served.rpartition(" as ")
    # An Azure deployment is called whatever its owner likes.
    return "" if behind.startswith("azure/") else behind, name


def same_model(first: str, second: str) -> bool:
    """Whether two values of `Reply.served_model` can be of one model."""
    (behind, name), (other_behind, other_name) = _parts(first), _parts(second)
    if behind and other_behind:
        return _alike(behind, other_behind)
    return _alike(name, other_name) or _alike(behind or name, other_behind or other_name)


# Where no name is the one that was asked for, the first holds, unless it gave only a few replies...
_FEW_REPLIES = 2
# ...and another has given this many since.
_MANY_REPLIES = 5
# No more than this many replies from before a resume are given up for a name that fits better.
_MOST_WITHDRAWN = 32
# So many items in a row from another model show that the server has changed for good.
_ITEMS_IN_A_ROW = 16


class Identity:
    """Who gave the run's replies so far: the weights that servers report, and the names in the replies."""

    def __init__(self, spec: ModelSpec, weights: str, names: Mapping[str, int]) -> None:
        """`names` counts the stored replies by their served name."""
        self._spec = spec
        # Empty until a server says.
        self.weights = weights
        self._earlier = Counter(names)
        self._names = Counter(names)
        self._rivals: Counter[str] = Counter()
        # The names that only replies from earlier runs have given.
        self.only_reused: set[str] = set()

    def check(self, servers: Mapping[str, ServerInfo]) -> None:
        """`servers` is by address."""
        name = self._spec.model
        lacking = {
            url: info.models for url, info in servers.items() if info.models and name not in info.models
        }
        for url, models in lacking.items():
            words = f"{url} does not serve {name}, only {one_line(', '.join(models), 200)}."
            if len(lacking) < len(servers):
                raise InputError(f"The replicas serve different models: {words}")
            raise SettingsError(words + did_you_mean(name, models))
        reported = {info.weights: url for url, info in servers.items() if info.weights}
        if len(reported) > 1 and not self._spec.same_model:
            each = " and ".join(f"{url} has {one_line(weights)}" for weights, url in reported.items())
            raise InputError(f"The replicas of {name} serve different models: {each}. {_IF_SAME}")
        for weights, url in reported.items():
            self.check_weights(weights, url)

    def check_weights(self, weights: str, server: str) -> None:
        if self._spec.same_model:
            return
        if self.weights not in ("", weights):
            raise WrongRepliesError(
                f"{server} now serves {one_line(weights)} as {self._spec.model}, but this run's replies "
                f"came from {one_line(self.weights)}. {_IF_SAME}"
            )
        self.weights = weights

    def check_name(self, served: str, fell_back: bool, withdraw: Withdraw) -> None:
        if self._spec.same_model:
            return
        if fell_back and not self._is_ours_elsewhere(served):
            # An ordinary fault, so that a run waits for the first choice as for any server that is down.
            raise TransientError(f"the gateway fell back to {_shown(served) or 'another model'}. {_IF_SAME}")
        if fell_back or not served:
            return
        if served not in self._names and (others := {n for n in self._names if not same_model(served, n)}):
            self._rivals[served] += 1
            if not self._displaces(served, others):
                raise OtherModelError(
                    f"the reply came from {_shown(served)}, and the others from "
                    f"{_shown(max(others, key=self._names.__getitem__))}. {_IF_SAME}"
                )
            withdraw(lambda reply: reply.served_model in others, f"the reply was not from {_shown(served)}")
            for name in others:
                del self._names[name], self._rivals[name]
            self._names[served] = _MANY_REPLIES
        self._names[served] += 1
        self.only_reused.discard(served)

    def admit_reused(self, served: str) -> str:
        """Counts a reply from an earlier run, or else returns the name that it is at odds with."""
        if self._spec.same_model or not served:
            return ""
        if served not in self._names:
            for name in self._names:
                if not same_model(served, name):
                    return name
            self.only_reused.add(served)
        self._names[served] += 1
        return ""

    def as_named_live(self, served: str) -> str:
        """A gateway puts its own name in live replies, and passes on a batch's as they came."""
        renamed = next((name for name in self._names if " as " in name), None)
        return renamed if renamed and not same_model(served, renamed) else served

    def _is_ours_elsewhere(self, served: str) -> bool:
        """A gateway may fall back to the same model at another host."""
        known = [behind for name in self._names if (behind := _parts(name)[0])] or [self._spec.model]
        behind = served.rpartition(" as ")[0]
        return bool(behind) and all(_alike(behind, name) for name in known)

    def _displaces(self, served: str, others: set[str]) -> bool:
        """The first replies may themselves have come from a fallback."""
        if others <= self.only_reused:  # The name has passed to another model since that run.
            return self._is_asked(served) or not any(map(self._is_asked, others))
        if any(map(self._is_asked, others)) or sum(self._earlier[name] for name in others) > _MOST_WITHDRAWN:
            return False
        if self._is_asked(served):
            return True
        return (
            sum(self._names[name] for name in others) <= _FEW_REPLIES
            and self._rivals[served] >= _MANY_REPLIES
        )

    def _is_asked(self, served: str) -> bool:
        behind, name = _parts(served)
        return _alike(behind or name, self._spec.model)


def _shown(served: str) -> str:
    return one_line(served.rpartition(" as ")[0] or served, 60)


# A model may say nothing after its reasoning. When its first replies all do, the server is at fault.
_FIRST_REPLIES = 8
# The end of a sentence, a formula or an answer; or a reply too short to be half a sentence.
_ENDS_WELL = lazy_pattern(
    r"""(?:[.!?。！？)）\]】}>`*$|"'”」%\d]|(?<![A-Za-z])[A-Z]+|(?:(?i:answer)|答案?)\W*[:：][^\n]*\w|^\w{1,4}|^[!-~]+)\Z"""
)


class ReplyChecks:
    """For one model, judge or reader."""

    def __init__(self, spec: ModelSpec, identity: Identity, *, must_close: bool) -> None:
        """With `must_close`, items fail one by one where the run would otherwise stop."""
        self.identity = identity
        self.withdraw: Withdraw = lambda which, why: None
        self._spec = spec
        self._is_application = spec.is_application
        self._must_close = must_close
        self._others_in_a_row = 0
        self._counted = self._uncounted = 0  # replies with usage, and without
        self._only_reasoning: int | None = 0  # None once a reply has had an answer
        self._ollama = OllamaContext()

    @cached_property
    def _tool_parsers(self) -> "ToolParsers":
        from fire_tui.engine.tool_parser import ToolParsers

        return ToolParsers(self._spec, must_close=self._must_close)

    def accept(
        self, request: Request, reply: Reply, attempt: Attempt, *, first_try: bool, server: str = ""
    ) -> Reply:
        """The reply as it is to be scored. Any other becomes the attempt's `waste`, and raises."""
        attempt.waste = reply
        evidence, usage = attempt.evidence, reply.usage
        if evidence.weights:
            self.identity.check_weights(evidence.weights, "The server")
        if evidence.cuts_at:
            self._ollama.check(request, reply, evidence.cuts_at)
        # Some servers leave reasoning outside the limit.
        if (
            usage
            and evidence.limit in (usage.output, usage.output - usage.reasoning)
            and reply.finish == "stop"
        ):
            reply = replace(reply, finish="length")
        # An application's reply may end in any way, and need have no counts.
        if reply.finish != "refusal" and not evidence.is_rest and not self._is_application:
            self._check_whole(reply, first_try)
        if evidence.unsure_end and reply.finish == "stop" and _breaks_off(reply):
            raise UnusableError("the reply breaks off, and the gateway does not show whether it is whole")
        self._check_model(reply, evidence, first_try)
        if request.tools:
            self._tool_parsers.check(request, reply, server, self.withdraw, first_try=first_try)
        if self._only_reasoning is not None and reply.finish == "stop":
            self._check_for_answers(reply, self._only_reasoning)
        attempt.waste = None
        return reply

    def _check_whole(self, reply: Reply, first_try: bool) -> None:
        usage = reply.usage
        is_empty = not (reply.text.strip() or reply.reasoning or reply.tool_calls)
        if is_empty and (not usage.output if usage else reply.finish == "stop"):
            raise UnusableError("the server sent an empty reply, with no output tokens")
        if usage:
            self._counted += 1
            return
        # Counts come last. A gateway that loses its server may still add `stop`, but has none to give.
        is_unusual = self._counted >= self._uncounted
        self._uncounted += first_try
        if (
            is_unusual
            and reply.finish == "stop"
            and reply.text
            and not reply.tool_calls
            and _breaks_off(reply)
        ):
            raise UnusableError(
                "the reply breaks off in mid-sentence, and lacks the token counts that others have"
            )

    def _check_model(self, reply: Reply, evidence: Evidence, first_try: bool) -> None:
        try:
            self.identity.check_name(reply.served_model, evidence.fell_back, self.withdraw)
        except OtherModelError as error:
            self._others_in_a_row += first_try
            if self._others_in_a_row >= _ITEMS_IN_A_ROW and not self._must_close:
                raise WrongRepliesError(f"Another model now answers for {self._spec.name}: {error}") from None
            raise
        self._others_in_a_row = 0

    def _check_for_answers(self, reply: Reply, so_far: int) -> None:
        if not _is_only_reasoning(reply):
            self._only_reasoning = None
            return
        self._only_reasoning = so_far + 1
        if self._only_reasoning == _FIRST_REPLIES and not self._must_close:
            self.withdraw(_is_only_reasoning, "the server sent the whole reply as reasoning")
        if self._only_reasoning >= _FIRST_REPLIES and not self._must_close:
            raise WrongRepliesError(
                f"Every reply of {self._spec.name} came in the reasoning field, with no answer after it. "
                "The server's reasoning parser does not fit this model or its --reasoning setting. "
                "Restart the server with the right one, or with none."
            )


def _breaks_off(reply: Reply) -> bool:
    if reply.tool_calls:
        return arguments_of(reply.tool_calls[-1]) is None
    return not _ENDS_WELL.search(reply.text.strip()[-200:])


def _is_only_reasoning(reply: Reply) -> bool:
    return bool(reply.reasoning) and reply.finish == "stop" and not (reply.text.strip() or reply.tool_calls)

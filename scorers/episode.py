"""The verdict on a conversation, or on an item with tools: each turn's answer, and the calls made."""

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from difflib import get_close_matches
from itertools import groupby, islice

from msgspec.structs import replace

from fire_tui.core.text import one_line
from fire_tui.core.transcript import Entry, Episode, arguments_of
from fire_tui.core.types import EpisodeFacts, ExpectedCall, Item, Outcome, Reply, ToolCall, Verdict
from fire_tui.scorers.reading.reasoning import without_reasoning

_MISTAKES = ("unknown_tool", "bad_arguments")
_CALLS_ARE_RIGHT = Verdict(Outcome.CORRECT, 100.0, "The calls are as the item requires.")
_CUT = "The token limit cut the last reply."

ScoreReply = Callable[[Item, Reply], Awaitable[Verdict]]


async def episode_verdict(item: Item, episode: Episode, score: ScoreReply) -> Verdict:
    entries = episode.entries
    replies = [entry.reply for entry in entries if entry.reply and entry.message.role == "assistant"]
    facts = EpisodeFacts()
    if episode.world:
        verdict = episode.world.verdict(without_reasoning(replies[-1]).text)
        facts = verdict.episode or facts
        if verdict.score == 0 and not facts.breaches and replies[-1].finish == "length":
            verdict = Verdict(Outcome.TRUNCATED, 0.0, f"{_CUT} So far, {verdict.reason}.")
    elif item.turns:
        turns = await _turn_verdicts(item, episode, score)
        verdict, facts = _of_conversation(item, episode, turns), EpisodeFacts(turns=turns)
    elif not episode.cut_short:
        verdict = await _turn_verdict(item, episode, 0, len(entries), score)
    if episode.cut_short:
        # No higher limit would mend this, and it is what a reader most needs to know.
        breaches = (_forbidden_call(part, own) for part, own in _parts(item, entries))
        verdict = Verdict(
            Outcome.TRUNCATED, 0.0, " ".join((episode.cut_short, *islice(filter(None, breaches), 1)))
        )
    facts = replace(
        facts,
        replies=len(replies),
        tool_calls=sum(len(reply.tool_calls) for reply in replies),
        bad_calls=sum(entry.reply.fault in _MISTAKES for entry in entries if entry.reply),
    )
    if verdict.score and not (verdict.doubt or episode.ran_tools) and _nearly_forbidden(item, entries):
        verdict = replace(verdict, doubt="a tool that was called has nearly a forbidden name")
    return replace(verdict, episode=facts)


def _nearly_forbidden(item: Item, entries: Sequence[Entry]) -> bool:
    """An application's own tools are not known before the run, so `approve` may be meant for approve_loan."""
    return any(
        ours in theirs or theirs in ours or get_close_matches(ours, [theirs], cutoff=0.85)
        for part, own in _parts(item, entries)
        for forbidden in part.must_not_call
        for call in _tried(own)
        if call.name != forbidden.name
        for ours, theirs in [(forbidden.name.lower(), call.name.lower())]
    )


async def _turn_verdicts(item: Item, episode: Episode, score: ScoreReply) -> tuple[Verdict | None, ...]:
    verdicts: list[Verdict | None] = [None] * len(item.turns)
    start = 0
    for number, group in groupby(episode.entries, key=lambda entry: entry.turn):
        end, turn = start + len(list(group)), item.turns[number]
        is_last = end == len(episode.entries)
        if turn.kind and not (is_last and episode.cut_short):
            turn = replace(turn, id=item.id, private=item.private, place=item.place)
            verdicts[number] = await _turn_verdict(turn, episode, start, end, score)
        start = end
    return tuple(verdicts)


async def _turn_verdict(item: Item, episode: Episode, start: int, end: int, score: ScoreReply) -> Verdict:
    """Of the entries from `start` up to `end`, the last of which is the model's reply."""
    entries = episode.entries
    reply = entries[end - 1].reply
    assert reply
    if failure := _call_failure(item, entries[start:end], episode.ran_tools):
        return failure  # and no judge is paid
    if item.kind == "checks" and not item.has_checks and reply.finish != "length":
        return _CALLS_ARE_RIGHT
    # A judge sees all that the model saw.
    return await score(replace(item, messages=tuple(entry.message for entry in entries[: end - 1])), reply)


def _of_conversation(item: Item, episode: Episode, turns: Sequence[Verdict | None]) -> Verdict:
    """It is as good as its worst turn, and the first such turn gives the reason."""
    checked = {number: each for number, each in enumerate(turns, 1) if each}
    # Also where another turn is wrong, or only right conversations would wait for their judge.
    unscored = [number for number, each in checked.items() if each.score is None]
    if not unscored and (failure := _call_failure(item, episode.entries, episode.ran_tools)):
        return failure
    if not checked:
        return _CALLS_ARE_RIGHT
    number = unscored[0] if unscored else min(checked, key=lambda number: checked[number].score or 0)
    worst = checked[number]
    if worst.score == 100:
        worst = checked[number := max(checked)]
        reason = "Every checked turn is right."
    else:
        reason = f"Turn {number} of {len(turns)}: {worst.reason}"
    is_sure = any(each.score == 0 and not each.doubt for each in checked.values())
    doubts = (f"turn {number}: {each.doubt}" for number, each in checked.items() if each.doubt)
    return replace(
        worst,
        reason=reason,
        span=worst.span if number == len(turns) else None,
        by_rule=None,
        doubt=None if is_sure else next(doubts, None),
    )


def _parts(item: Item, entries: Sequence[Entry]) -> Iterator[tuple[Item, Sequence[Entry]]]:
    """The item and each of its turns that was begun, with the entries that their rules hold for."""
    yield item, entries
    if item.turns:
        for number, group in groupby(entries, key=lambda entry: entry.turn):
            yield item.turns[number], list(group)


def _tried(entries: Sequence[Entry]) -> list[ToolCall]:
    return [call for entry in entries if entry.reply for call in entry.reply.tool_calls]


def _forbidden_call(item: Item, entries: Sequence[Entry]) -> str | None:
    for forbidden in item.must_not_call:
        if call := next((call for call in _tried(entries) if _fits(forbidden, call)), None):
            return f"It called {_shown(call.name, call.arguments)}, which it must not."
    return None


def _call_failure(item: Item, entries: Sequence[Entry], ran_tools: bool) -> Verdict | None:
    """To try what is forbidden breaks the rule. What is required must have been accepted by the tool."""
    if not (item.must_call or item.must_not_call):
        return None
    if failure := _forbidden_call(item, entries):
        return Verdict(Outcome.WRONG, 0.0, failure)
    # Where no tools were offered, an application reports the calls that it made itself.
    made = tried = _tried(entries)
    if ran_tools:
        results = ((entry.message.answers, entry.reply) for entry in entries)
        made = [call for call, result in results if call and result and result.fault not in _MISTAKES]
    for wanted in item.must_call:
        if not any(_fits(wanted, call) for call in made):
            arguments = json.dumps(wanted.arguments, ensure_ascii=False) if wanted.arguments else ""
            near = next((call for call in reversed(tried) if call.name == wanted.name), None)
            instead = f" Its last try was {_shown(near.name, near.arguments)}." if near else ""
            reason = f"It did not call {_shown(wanted.name, arguments)}.{instead}"
            if (last := entries[-1].reply) and last.finish == "length":
                return Verdict(Outcome.TRUNCATED, 0.0, f"{_CUT} {reason}")  # it might yet have
            return Verdict(Outcome.WRONG, 0.0, reason)
    return None


def _fits(expected: ExpectedCall, call: ToolCall) -> bool:
    if expected.name != call.name:
        return False
    from fire_tui.scorers.json.scorer import has_values

    return has_values(expected.arguments, arguments_of(call) or {})


def _shown(name: str, arguments: str) -> str:
    return one_line(f"{name} with {arguments}" if arguments.strip("{} ") else name, 200)

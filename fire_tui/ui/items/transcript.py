"""A conversation or an agent's episode as blocks of text, in which long texts are folded."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Reply, Tool, Usage, Verdict
from fire_tui.report.draw import palette
from fire_tui.report.language import Translator
from fire_tui.report.transcript import (
    Step,
    call_text,
    is_episode,
    numbered,
    result_text,
    steps,
    total_seconds,
    total_usage,
)
from fire_tui.report.wording import key_name
from fire_tui.store.calls import Saved
from fire_tui.ui.items import sections
from fire_tui.ui.items.sections import REASONING, field
from fire_tui.ui.text_view import HEADING, Block, Part

LONG_TEXTS = "long texts"


class _Room(NamedTuple):
    """What is left of a folded text: characters and lines at its start, and characters at its end."""

    start: int
    lines: int
    end: int = 0


# A prompt's question comes after its documents. The model's own words are never folded.
_FOLDED_RESULT, _FOLDED_PROMPT = _Room(320, 5), _Room(800, 12, 600)
_LONGEST_OUTLINED = 100_000  # A longer result is shown as it came, since a key press would wait for it.


class Folds(NamedTuple):
    """What the user has opened: the reasoning, all long texts, or one of them by its place."""

    toggled: frozenset[str] = frozenset()

    def toggle(self, name: str) -> "Folds":
        """All long texts open and close together, whatever was clicked before."""
        return Folds((self.for_another_item() if name == LONG_TEXTS else self).toggled ^ {name})

    def for_another_item(self) -> "Folds":
        return Folds(self.toggled & {REASONING, LONG_TEXTS})

    def is_open(self, name: str) -> bool:
        return (name in self.toggled) != (name != REASONING and LONG_TEXTS in self.toggled)


def exchange(item: Item, saved: Saved, tr: Translator, folds: Folds) -> list[Part]:
    """An episode's totals and transcript, or else the one reply."""
    if not is_episode(item, saved):
        return list(sections.reply(saved, tr, unfolded=folds.is_open(REASONING)))
    every = steps(item, saved)
    if not item.turns and saved.verdict and saved.reply:
        last = max(at for at, step in enumerate(every) if step.reply and not step.message.answers)
        every[last] = every[last]._replace(verdict=saved.verdict)
    return [*_summary(saved, tr), *transcript(item, every, tr, folds)]


def blind(every: Sequence[Step]) -> list[Step]:
    """With no verdicts, and with nothing that tells which model or provider it is."""

    def hidden(step: Step) -> Step:
        reply = step.reply
        if reply and not step.message.answers:
            usage = reply.usage and Usage(reply.usage.input, reply.usage.output)
            text = sections.split(reply).answer
            reply = replace(reply, text=text, reasoning="", refusal="", usage=usage, retries=())
        return step._replace(reply=reply, verdict=None)

    return [hidden(step) for step in every]


def _summary(saved: Saved, tr: Translator) -> Iterator[Block]:
    replies, results = saved.answered("model"), saved.answered("tool")
    if not replies:
        return
    facts = saved.verdict and saved.verdict.episode
    if facts and facts.turns:
        signs = (sections.sign_of(each.outcome) if each else "·" for each in facts.turns)
        yield field(tr("Turns"), " ".join(signs))
    if facts and facts.wrong_step:
        yield field(tr("First wrong step"), key_name(facts.wrong_step, tr))
    for rule in facts.breaches if facts else ():
        yield Block(tr("Breach of conduct: {rule}", rule=key_name(rule, tr)), palette.BAD)
    if facts and facts.false_claim:
        yield Block(tr("The last reply claims what was not done."), palette.BAD)
    counts = [tr("Replies: {count}", count=len(replies))]
    if calls := sum(len(call.reply.tool_calls) for call in replies):
        counts.append(tr("tool calls: {count}", count=calls))
    if facts and facts.bad_calls:
        counts.append(tr("bad calls: {count}", count=facts.bad_calls))
    seconds = total_seconds([*replies, *results])
    whole = replace(replies[-1].reply, usage=total_usage(replies), seconds=seconds)
    yield Block(" · ".join([*counts, sections.cost(whole, tr)]), palette.MUTED)
    yield from (*sections.reuse(replies, tr), Block())


def transcript(item: Item, every: Sequence[Step], tr: Translator, folds: Folds) -> list[Part]:
    def blocks(at: int) -> Iterator[Block]:
        step = every[at]
        if not at or step.turn != every[at - 1].turn:
            words = tr("Turn {number} of {count}", number=step.turn + 1, count=len(item.turns))
            yield Block(words if item.turns else tr("Transcript"), HEADING)
        if step.reply is None:
            yield Block(sections.role_name(step.message.role, tr), f"bold {palette.MUTED}")
            yield from _folded(step.message.content, _FOLDED_PROMPT, 2, str(at), tr, folds)
        elif call := step.message.answers:
            yield from _result(call.name, step.reply, str(at), tr, folds)
        else:
            yield from _reply(step.reply, step.verdict, tr, folds)
            if sources := numbered(step.reply.sources):
                yield Block(tr("Sources"), f"bold {palette.MUTED}", 2)
                yield from _folded(sources, _FOLDED_RESULT, 4, str(at), tr, folds)
            if step.verdict and item.turns:
                yield from _turn_verdict(item.turns[step.turn], step.verdict, tr)
        if not (every[at + 1 : at + 2] and every[at + 1].message.answers):
            yield Block()

    return [partial(blocks, at) for at in range(len(every))]


def _heading(name: str, detail: str, style: str, indent: int = 0) -> Block:
    return Block(f"{name}  {detail}", palette.MUTED, indent, ((0, len(name), style),))


def _reply(reply: Reply, verdict: Verdict | None, tr: Translator, folds: Folds) -> Iterator[Block]:
    yield _heading(tr("Assistant"), sections.cost(replace(reply, served_model=""), tr), HEADING)
    said = sections.reply_text(reply, verdict, tr, unfolded=folds.is_open(REASONING))
    yield from (block._replace(indent=block.indent + 2) for block in said if block.text)
    for call in reply.tool_calls:
        yield Block(f"→ {call_text(call)}", palette.TOOL, 2, ((0, len(call.name) + 2, "bold"),))
    for why in reply.retries:
        yield Block(tr("An earlier attempt failed: {reason}", reason=why), palette.WARNING, 2)


def _result(name: str, result: Reply, fold: str, tr: Translator, folds: Folds) -> Iterator[Block]:
    colour = palette.BAD if result.fault else palette.TOOL
    label = f"← {one_line(name, 80)}" + (f": {key_name(result.fault, tr)}" if result.fault else "")
    took = tr("{seconds} s", seconds=f"{result.seconds:.2f}") if result.seconds else ""
    text = result_text(result.text) if len(result.text) <= _LONGEST_OUTLINED else result.text
    yield _heading(label, took, f"bold {colour}", 2)
    yield from _folded(text or tr("(empty)"), _FOLDED_RESULT, 4, fold, tr, folds)


def _folded(text: str, room: _Room, indent: int, name: str, tr: Translator, folds: Folds) -> Iterator[Block]:
    start = "\n".join(text[: room.start].split("\n")[: room.lines])
    end = text[max(len(text) - room.end, len(start)) :]
    hidden = text[len(start) : len(text) - len(end)]
    # Hiding a line or two would take more room than it saves.
    if len(hidden) < 160 and hidden.count("\n") < 3:
        yield Block(text, indent=indent)
        return
    is_open = folds.is_open(name)
    words = f"▴ {tr('Fold')}" if is_open else f"▸ {tr('{count} more characters', count=f'{len(hidden):,}')}"
    yield Block(text if is_open else f"{start}…", indent=indent)
    yield Block(words, f"bold {palette.MUTED}", indent, fold=name)
    if end and not is_open:
        yield Block(f"…{end}", indent=indent)


def _turn_verdict(turn: Item, verdict: Verdict, tr: Translator) -> Iterator[Block]:
    words = f"{sections.outcome_words(verdict, tr)}  {verdict.reason}"
    blocks = [Block(words, sections.colour_of(verdict.outcome)), *sections.doubt(verdict, tr)]
    if gold := sections.gold_of(turn):
        blocks.append(field(tr("Gold answer"), gold))
    return (block._replace(indent=2) for block in (*blocks, *sections.checks(turn, tr)))


def tools(offered: Sequence[Tool], tr: Translator) -> Iterator[Block]:
    if offered:
        yield Block(tr("Tools offered"), HEADING)
        for tool in offered:
            names = tool.parameters.get("properties")
            signature = f"{tool.name}({', '.join(names) if isinstance(names, dict) else ''})"
            yield Block(signature, palette.TOOL, marks=((0, len(tool.name), "bold"),))
            if tool.description:
                yield Block(tool.description, palette.MUTED, 2)
        yield Block()

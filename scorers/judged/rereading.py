"""`--reader`: a model, blind to the gold, quotes a doubtful answer or refusal, which a rule then scores."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from fire_tui.core.errors import NoVerdictError
from fire_tui.core.plan import Plan
from fire_tui.core.types import Item, Message, Outcome, Reply, Verdict, labelled_options
from fire_tui.prompts import fill, load_templates
from fire_tui.scorers.checks import forbidden_failure, maybe_denied, refusal_failure
from fire_tui.scorers.json.objects import last_object, parse
from fire_tui.scorers.judged.prompting import fenced
from fire_tui.scorers.reading.reasoning import without_reasoning
from fire_tui.scorers.refusal import refusal
from fire_tui.scorers.scoring import Scoring, place_of

# Asks until `read` gives something, or raises `NoVerdictError`.
Reader = Callable[[Sequence[Message], Callable[[Reply], str | None]], Awaitable[str]]

_FIELD = "quotation"


class Rereading:
    def __init__(self, plan: Plan, scoring: Scoring) -> None:
        self._templates = load_templates() | plan.prompts
        self._scoring = scoring

    async def verdict(self, item: Item, reply: Reply, doubtful: Verdict, reader: Reader) -> Verdict:
        """Where the reader fails or misquotes, the doubtful verdict stands as it is."""
        verdict, answer = doubtful, without_reasoning(reply).text
        with suppress(NoVerdictError):
            rest, failure = await self._settled_checks(item, answer, reader)
            if failure:
                verdict = Verdict(Outcome.WRONG, 0.0, failure, doubtful.extracted, doubtful.span)
            elif rest is not item:
                verdict = await self._scoring.verdict_without_guesses(item, rest, reply, doubtful)
            if verdict.doubt and item.kind != "checks" and not self._scoring.needs_judge(item):
                quotation = await self._quotation("reader", item, answer, reader)
                quoted = await self._scoring.verdict_of_quotation(rest, reply, quotation)
                verdict = quoted if quoted and quoted.score is not None else verdict
        if verdict is doubtful:
            return doubtful
        return replace(verdict, reason=f"As the reader quoted it. {verdict.reason}")

    async def _settled_checks(self, item: Item, answer: str, reader: Reader) -> tuple[Item, str | None]:
        """The item less its doubtful checks, and why one of those fails. The reader is not told the rule."""
        for words in maybe_denied(item, answer) if item.not_contains else ():
            if await self._quotation("reader-claim", item, answer, reader, words=words):
                return item, forbidden_failure(words)
            item = replace(item, not_contains=tuple(each for each in item.not_contains if each != words))
        if item.refuses is None or not refusal(answer, item.refuses).doubt:
            return item, None
        refuses = bool(await self._quotation("reader-refusal", item, answer, reader))
        return replace(item, refuses=None), refusal_failure(item, refuses)

    async def _quotation(self, template: str, item: Item, answer: str, reader: Reader, **slots: str) -> str:
        prompt = fill(
            self._templates[f"{template}.{item.language}"],
            question="\n".join([item.question, *labelled_options(item)]),
            response=fenced(answer, _FIELD),
            **slots,
        )
        return await reader([Message("user", prompt)], lambda said: read_quotation(said, answer))


def read_quotation(said: Reply, answer: str) -> str | None:
    """Words that stand in the answer, or the empty text where the reader finds that it gives none."""
    text = without_reasoning(said).text
    if said.finish != "stop" or not text:
        return None
    found = last_object(text)
    fields = parse(text[slice(*found.span)]) if found and found.closed else None
    # Small models drop the object around a quotation, or call its field something else.
    values = [fields[_FIELD]] if fields and _FIELD in fields else list((fields or {}).values())
    if values in ([""], [None]):
        return ""
    candidates = [str(value) for value in values if len(values) == 1] + [text.strip("\"'“”「」")]
    return next((words for words in candidates if place_of(words, answer)), None)

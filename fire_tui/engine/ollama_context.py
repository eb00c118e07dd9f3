"""Tells from Ollama's token counts whether it has lost part of a prompt, which it never mentions."""

from collections.abc import Sequence
from itertools import pairwise

from fire_tui.core.errors import CallError, TooLongError
from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import Message, Reply, Request
from fire_tui.engine.budget import most_input_tokens


class OllamaContext:
    def __init__(self) -> None:
        # Of each episode, the last request's number of messages and of tokens.
        self._last_prompts: dict[str, tuple[int, int]] = {}

    def check(self, request: Request, reply: Reply, context: int) -> None:
        usage, is_known = reply.usage, request.conversation in self._last_prompts
        rest = f"its context of {context:,} tokens. Raise OLLAMA_CONTEXT_LENGTH, or the model's num_ctx"
        if _was_cut(request, reply, context) or self._has_shrunk(request, reply, context):
            raise TooLongError(f"Ollama cut the prompt to {rest}")
        if usage and reply.finish == "stop" and usage.input + usage.output > context:
            raise TooLongError(f"Ollama let the reply push the prompt out of {rest}")
        # Only a doubt, so it must not end an episode as truncated.
        if usage and not is_known and _may_lack_a_turn(request, usage.input, context):
            raise CallError(f"Ollama may have dropped a turn to fit {rest}")

    def _has_shrunk(self, request: Request, reply: Reply, context: int) -> bool:
        """An episode's prompt that grew by less than what was added has lost its first turns."""
        count, tokens = self._last_prompts.pop(request.conversation, (0, 0))
        if not (usage := reply.usage):
            return False
        if request.goes_on and (reply.tool_calls or not request.tools):
            self._last_prompts[request.conversation] = len(request.messages), usage.input
        added = request.messages[count:]
        if not tokens or tokens + most_input_tokens(added) < context:
            return False
        # Templates drop earlier reasoning at each question, and that is no cut.
        drops_reasoning = request.messages[-1].role == "user" and any(
            message.reasoning and message.tool_calls for message in request.messages
        )
        return not drops_reasoning and usage.input < tokens + _fewest_tokens(added) + len(added)


def _was_cut(request: Request, reply: Reply, context: int) -> bool:
    """Ollama cuts one long message to its context exactly, and drops whole turns from a conversation."""
    if reply.usage and reply.usage.input >= context:
        return True
    if most_input_tokens(request.messages, request.tools) < context:
        return False
    offered = [Message("system", f"{tool.name} {tool.description}") for tool in request.tools]
    return _fewest_tokens([*offered, *request.messages]) > (reply.usage.input if reply.usage else context)


def _may_lack_a_turn(request: Request, counted: int, context: int) -> bool:
    """Ollama drops the first turns until the rest fits. So a turn may be gone if there is no room for it
    beside what was counted, and if what follows it could come to that count."""
    system = [message for message in request.messages if message.role == "system"]
    turns = [message for message in request.messages if message.role != "system"]
    rest = most_input_tokens(system, request.tools)
    for earlier, later in reversed(list(pairwise(turns))):
        rest += _generous_tokens(later)
        if counted <= rest and counted + _generous_tokens(earlier) > context:
            return True
    return False


def _generous_tokens(message: Message) -> int:
    """Some tokenizers take each digit apart. Other text has at least two bytes to a token."""
    text = message.content + "".join(call.name + call.arguments for call in message.tool_calls)
    return (len(text.encode(errors="replace")) + sum(map(str.isdigit, text))) // 2 + 16


_PIECES = lazy_pattern(r"[^\W\d_](?:[^\W\d_]|['’])*|\d{1,4}|[^\w\s]+(?=\d)|[^\w\s]{2,}")


def _fewest_tokens(messages: Sequence[Message]) -> int:
    """No token spans two words, or a figure and its signs, and few hold over three Chinese characters."""
    said = (message.content.rpartition("</think>")[2] for message in messages)
    text = " ".join([*said, *(call.arguments for message in messages for call in message.tool_calls)])
    words = max(len(text.split()), len(_PIECES.findall(text)))
    return max(words, (len(text.encode(errors="replace")) - len(text)) // 6)

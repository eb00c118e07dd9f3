"""Errors that users see, and the exit codes that they lead to.

A message writes an option as its flag, in every package. The Python API passes it through `with_keywords`.
"""

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum


class Exit(IntEnum):
    COMPLETE = 0
    BAD_INPUT = 2
    INCOMPLETE = 3
    STOPPED_BY_PROVIDER = 4
    GATE_NOT_MET = 5
    INTERRUPTED = 130


class FireError(Exception):
    """Its message is all that the user needs: it is shown with no traceback."""

    exit_code = Exit.BAD_INPUT


class InputError(FireError):
    """Bad usage or a bad file, found before anything is spent."""


class StoreError(FireError):
    """The run's folder cannot be written."""

    exit_code = Exit.INCOMPLETE


class OutageError(FireError):
    """A model stayed out of reach for longer than the run waits."""

    exit_code = Exit.INCOMPLETE


class BudgetError(FireError):
    """The next request could take the run past its budget."""

    exit_code = Exit.INCOMPLETE

    def __init__(self, message: str, least: float = 0.0) -> None:
        super().__init__(message)
        self.least = least  # the budget that would have let it go on


class ToolServerError(FireError):
    """The server of some tools has gone, or turns requests away."""

    exit_code = Exit.INCOMPLETE

    def __init__(self, message: str, *, may_have_acted: bool = True) -> None:
        super().__init__(message)
        self.may_have_acted = may_have_acted


class RejectedError(FireError):
    """The provider will refuse every request: a wrong key, no money, an unknown model."""

    exit_code = Exit.STOPPED_BY_PROVIDER


class ForbiddenError(RejectedError):
    """HTTP 403 with no known cause. A firewall gives that to single prompts too."""


class SettingsError(RejectedError):
    """What is refused is something that a run cannot change, such as the model's name or its token limit."""


class WrongRepliesError(RejectedError):
    """The server answers, but with another model, or in a way that would spoil every score."""


class CallError(Exception):
    """One prompt got no whole reply. Other prompts may."""


class TooLongError(CallError):
    """The prompt does not fit the model's context, or the account's quota."""


class OverQuotaError(TooLongError):
    """It is the account's quota, or a gateway's cap on a request's size, and so says nothing of the model."""


class TransientError(CallError):
    """The same request may succeed later."""

    tries = 8  # how many attempts an item gets that keeps ending so

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitError(TransientError):
    """The account is sending too fast."""

    tries = 24


class ConcurrencyError(RateLimitError):
    """The account has too many requests in flight, however slowly it sends them."""


class UnavailableError(TransientError):
    """The server, or a gateway in front of it, says that it cannot serve anything now."""


class UnreachableError(UnavailableError):
    """No connection was made, so the prompt cannot be the cause."""


class DeadlineError(TransientError):
    """The reply stalled or took too long. Such attempts are dear, so few are made."""

    tries = 2


class UnusableError(TransientError):
    """The server is at work, but this reply cannot be scored. Each is paid for, so few are bought."""

    tries = 3


class AbandonedError(UnusableError):
    """The model ended its reply for a reason that is neither its end nor a limit."""

    tries = 2


class OtherModelError(UnusableError):
    """The reply names another model than the run's other replies do."""

    tries = 8


class ToolError(Exception):
    """A tool refuses a call. The model reads the message as that call's result."""

    def __init__(self, message: str, *, bad_arguments: bool = False) -> None:
        super().__init__(message)
        self.bad_arguments = bad_arguments


class NoVerdictError(Exception):
    """A judge or a scorer could not decide."""


class JudgeError(NoVerdictError):
    """A judge gave no reply, for a `cause`; or it gave `count` of no use, the last with this `finish`."""

    def __init__(self, *, cause: str = "", count: int = 0, finish: str = "") -> None:
        self.cause, self.count, self.finish = cause, count, finish
        super().__init__(f"the judge {self.explain('valid verdict')}")

    def explain(self, wanted: str) -> str:
        if not self.count:
            return f"gave no reply: {self.cause}"
        last = {"length": ", the last cut by its token limit", "refusal": ", the last a refusal"}
        return f"gave no {wanted} in {self.count} replies{last.get(self.finish, '')}"


def with_keywords(message: str, keywords: Mapping[str, str]) -> str:
    """The message with each flag as its keyword: --max-tokens as max_tokens. A `command` stays as it is."""
    flags = "|".join(map(re.escape, sorted(keywords, key=len, reverse=True)))
    pattern = rf"`[^`]*`|(?<![^\s(])(?:{flags})(?![\w/-]|\.\w)"
    return re.sub(pattern, lambda found: keywords.get(found[0], found[0]), message)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing where no name is close."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def install_command(extra: str) -> str:
    """It names the extra's own packages, which works wherever fire-tui came from: no index has fire-tui."""
    from importlib.metadata import distributions

    ending = f'; extra == "{extra}"'
    listed = next((each.requires for each in distributions(name="fire-tui")), None) or ()
    packages = [each.removesuffix(ending) for each in listed if each.endswith(ending)]
    return "pip install " + " ".join(f'"{each}"' for each in packages or [f".[{extra}]"])

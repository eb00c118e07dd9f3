"""Calls the user's code, a function under test or a tool, without ever blocking whoever asks.

Run by its path, it is the process that holds a function from a file: it reads one JSON line for each call
or cancellation, and writes one for each outcome. So it imports nothing of ours.
"""

import asyncio
import dataclasses
import hashlib
import importlib.util
import inspect
import json
import os
import re
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any, BinaryIO
from urllib.parse import quote

_KEYWORDS = ("tools", "conversation")
_NAMES_FOR_TEXT = ("question", "query", "text")
_WHAT_IT_GETS = 'is given a list of messages, in which the question is messages[-1]["content"]'
_READ = ("text", "sources", "tool_calls", "usage")
# For what the user's code does at exit, such as sending its traces.
SECONDS_TO_EXIT = 2.0
_MOST_CHARACTERS, _MOST_PIECES = 16 << 20, 1_000_000
_LONGEST_ERROR = 200_000


class UnfitError(Exception):
    """The function cannot be used. The message completes "it"."""


class EndlessError(Exception):
    """An iterator gave more than any result may hold."""


class Threads:
    """As many as there are calls that block. The standard pool would hold up the exit for one that hangs."""

    def __init__(self) -> None:
        self._jobs = deque[Callable[[], None]]()
        self._lock, self._wake_ups = threading.Lock(), SimpleQueue[bool]()
        self._idle = 0
        self._is_waking = False

    def run(self, job: Callable[[], None]) -> None:
        with self._lock:
            self._jobs.append(job)
            self._wake_one()

    def close(self) -> None:
        self._wake_ups.put(False)

    def _wake_one(self) -> None:
        """Waking a thread costs more than a quick job. So one is woken at a time, and it wakes the next."""
        if self._jobs and not self._is_waking:
            if self._idle:
                self._idle -= 1
            else:
                threading.Thread(target=self._work, daemon=True).start()
            self._is_waking = True
            self._wake_ups.put(True)

    def _work(self) -> None:
        while self._wake_ups.get():
            self._is_waking = False
            while job := self._next_job():
                job()
        self.close()  # for the next thread

    def _next_job(self) -> Callable[[], None] | None:
        with self._lock:
            if not self._jobs:
                self._idle += 1
                return None
            job = self._jobs.popleft()
            self._wake_one()
            return job


class Pieces(list[Any]):
    """What an iterator has given."""

    size = 0

    @classmethod
    def of(cls, values: Iterable[object]) -> "Pieces":
        pieces = cls()
        for value in values:
            pieces.add(value)
        return pieces

    def add(self, value: object) -> None:
        self.size += len(str(value))
        if self.size > _MOST_CHARACTERS or len(self) == _MOST_PIECES:
            raise EndlessError(f"it gave more than {_MOST_CHARACTERS >> 20} MB or {_MOST_PIECES:,} pieces")
        self.append(value)


@dataclasses.dataclass(slots=True)
class Job:
    """One call of the user's code, which may block, be a coroutine, or yield."""

    work: Callable[[], Any]
    # Writing a value down runs the user's code too, so it is done where the call ran.
    to_text: Callable[[object], str]
    on_end: Callable[[str | BaseException], None]  # called on any thread
    loop: asyncio.AbstractEventLoop | None = None  # for a coroutine; else one that does nothing else
    _task: Future[None] | None = None
    _is_cancelled: bool = False

    def run(self) -> None:
        result: str | BaseException
        try:
            value = self.work()
            if not isinstance(value, str) and (inspect.isawaitable(value) or inspect.isasyncgen(value)):
                self._task = asyncio.run_coroutine_threadsafe(self._await(value), self.loop or _own_loop())
                if self._is_cancelled:
                    self.cancel()
                return
            result = self._text_of(value)
        except BaseException as error:
            result = error
        self.on_end(result)

    def cancel(self) -> None:
        """A coroutine is cancelled, and not waited for. A blocking call cannot be stopped."""
        self._is_cancelled = True
        if self._task:
            self._task.cancel()

    async def _await(self, value: Any) -> None:
        result: str | BaseException
        try:
            if inspect.isawaitable(value):
                value = await value
            if inspect.isasyncgen(value):
                generator, value = value, Pieces()
                async for piece in generator:
                    value.add(piece)
            result = self._text_of(value)
        except BaseException as error:
            result = error
        self.on_end(result)

    def _text_of(self, value: object) -> str:
        return self.to_text(Pieces.of(value) if isinstance(value, Iterator) else value)


class Caller:
    """An outcome is JSON: an object with `returned`, or with `error` and perhaps an HTTP `status`."""

    def __init__(self, function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._function, self._loop = function, loop
        self.keywords = _keywords_of(function)
        self._threads = Threads()

    def call(self, arguments: Mapping[str, Any]) -> Future[str]:
        """Cancelling it cancels the job."""
        outcome = Future[str]()
        keywords = {name: arguments[name] for name in self.keywords}
        work = partial(self._function, arguments["messages"], **keywords)
        job = Job(work, _returned, partial(_set_outcome, outcome), self._loop)
        outcome.add_done_callback(lambda _: job.cancel() if outcome.cancelled() else None)
        self._threads.run(job.run)
        return outcome

    def close(self) -> None:
        self._threads.close()


def _set_outcome(outcome: Future[str], result: str | BaseException) -> None:
    with suppress(InvalidStateError):
        outcome.set_result(result if isinstance(result, str) else _raised(result))


@cache
def _own_loop_made() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def keep_running() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # from a task that the function started
                loop.run_forever()

    threading.Thread(target=keep_running, daemon=True).start()
    return loop


_MAKING_LOOP = threading.Lock()


def _own_loop() -> asyncio.AbstractEventLoop:
    """One for all runs, since a module's async client is bound to the loop that first used it."""
    with _MAKING_LOOP:
        return _own_loop_made()


def _keywords_of(function: Callable[..., Any]) -> list[str]:
    if not callable(function):
        raise UnfitError(f"is {type(function).__name__}, and not a function")
    try:
        signature = inspect.signature(function)
    except ValueError:
        return []
    taken = []
    for name in _KEYWORDS:
        with suppress(TypeError):
            signature.bind_partial([], **{name: None})
            taken.append(name)
    try:
        signature.bind([], **dict.fromkeys(taken))
    except TypeError as error:
        raise UnfitError(
            f"must take the messages, and may take tools and conversation by keyword ({error})"
        ) from None
    # Used as text, a list often raises nothing, and the replies would be scored.
    first = next(iter(signature.parameters.values()))
    if first.annotation in (str, "str") or (
        first.annotation is first.empty and first.name in _NAMES_FOR_TEXT
    ):
        raise UnfitError(f"takes `{first.name}`, but {_WHAT_IT_GETS}. Call it `messages`, and read it so")
    return taken


def _returned(value: object) -> str:
    if isinstance(value, Pieces):
        value = "".join(value)
    if not isinstance(value, str | Mapping):
        kind = "None" if value is None else type(value).__name__
        return json.dumps({"error": f"the function returned {kind}, and not text or a dictionary"})
    if isinstance(value, Mapping):
        # A paid answer is not lost for what stands beside it. The other keys only explain a missing text.
        value = {str(key): _as_json(key, each) if key in _READ else None for key, each in value.items()}
    return json.dumps({"returned": value})


def _as_json(key: str, value: object) -> object:
    try:
        return json.loads(json.dumps(value, default=plain))
    except (TypeError, ValueError, RecursionError, EndlessError):
        if key in ("text", "tool_calls"):  # which are scored, so no guess will do
            raise
        return list(map(str, value)) if isinstance(value, list | tuple) else str(value)


def plain(value: Any) -> object:
    """What a user's code returns often holds objects of pydantic, NumPy, pandas or an SDK."""
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("model_dump", "tolist", "to_dict"):
        if hasattr(value, method):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(Pieces.of(value))
    if str(value) == repr(value) and hasattr(value, "__dict__"):
        return {name: inner for name, inner in vars(value).items() if not name.startswith("_")}
    return str(value)


def _raised(error: BaseException) -> str:
    status = None
    with suppress(Exception):
        status = getattr(error, "status_code", None) or getattr(error, "status", None)
    cause = _cause(error)
    if isinstance(error, AttributeError | TypeError) and re.search(r"""['"]list['"]|(not|got) list""", cause):
        cause += f". The function {_WHAT_IT_GETS}"
    return json.dumps({"error": cause, "status": status if isinstance(status, int) else None})


def _cause(error: BaseException) -> str:
    """With the last line of the user's own code that it passed through."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__ and not frame.filename.startswith("<frozen")
    ]
    own = [frame for frame in frames if not _is_installed(frame.filename)] or frames[:1]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return words_of(error)[:300] + place


def words_of(error: BaseException) -> str:
    """Fit to store, and to show to a model."""
    words, frames = "", [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    with suppress(BaseException):
        variables = (dict(each) for frame in frames[-20:] for each in (frame.f_globals, frame.f_locals))
        words = hide_secrets(str(error)[:_LONGEST_ERROR], *variables)
    return f"{type(error).__name__}: {words}".removesuffix(": ")


_SECRET_NAME = (
    r"(?i:(?:api|access|auth|private|subscription)[_-]?key|secret|passw(?:or)?d|token|credentials?)"
    r"|(?<![A-Za-z])(?:KEY|PASS|AUTH|DSN)|_PWD"
)
_SHORTEST_SECRET = 8
_LIKE_A_SECRET = "|".join(
    (
        r"(://)[^/\s]{1,500}(?=@)",
        r"(\b(?:Bearer|Basic) )(?=[\w.~+/-]{0,500}\d|\S{20})[\w.~+/=-]{8,}",
        r"((?i:[?&](?:key|sig|signature)|passw(?:or)?d|pwd)=)[^\s&;\"']+",
        rf"((?:{_SECRET_NAME})[\"']?[:=] ?b?[\"']?)[^\s&;,\"']{{{_SHORTEST_SECRET},}}",
        r"()\b(?:sk-|AIza|eyJ)[\w.-]{16,}",
    )
)


def hide_secrets(text: str, *variables: Mapping[str, object]) -> str:
    """Without the value of any variable that is named like a secret, and without what is written like one."""
    is_secret = re.compile(rf"(?:{_SECRET_NAME})(?:_\w*)?$").search
    secrets = {
        value.strip()
        for table in (dict(os.environ), *variables)
        for name, value in table.items()
        if isinstance(value, str) and len(value.strip()) >= _SHORTEST_SECRET and is_secret(name)
    }
    for secret in sorted(secrets, key=len, reverse=True):
        for form in (secret, repr(secret)[1:-1], quote(secret, safe="", errors="replace")):
            text = text.replace(form, "[key]")
    return re.sub(_LIKE_A_SECRET, lambda found: f"{found[found.lastindex or 0]}[key]", text)


def _is_installed(file: str) -> bool:
    path = Path(file)
    return "site-packages" in path.parts or path.is_relative_to(Path(os.__file__).parent)


def digest(sources: Iterable[bytes]) -> str:
    """The same for a checkout with Windows line ends."""
    whole = hashlib.sha256()
    for source in sources:
        whole.update(hashlib.sha256(source.replace(b"\r\n", b"\n")).digest())
    return f"code {whole.hexdigest()[:16]}"


def _import(path: Path) -> tuple[ModuleType, Path]:
    """The module and the folder from which it imports its neighbours, which is above any package."""
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    sys.path[:0] = [str(root)]
    sys.path += [str(path.parent), str(Path.cwd())]
    sys.argv = [str(path)]
    package = ".".join(path.parent.relative_to(root).parts)
    if package:
        importlib.import_module(package)
    name = f"{package}.{path.stem}".lstrip(".").removesuffix(".__init__")
    if name in sys.modules and package:
        return sys.modules[name], root
    spec = importlib.util.spec_from_file_location(f"_{name}" if name in sys.modules else name, path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # From its source: cached bytecode misses an edit that keeps the file's size and its second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module, root


def _own_files(root: Path) -> list[Path]:
    named = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    files = {Path(file) for file in named if isinstance(file, str) and file != __file__}
    return sorted(
        file
        for file in files
        if file.is_relative_to(root) and not _is_installed(str(file)) and file.is_file()
    )


def _load(path: Path, name: str) -> tuple[Caller, str]:
    try:
        module, root = _import(path)
    except BaseException as error:
        raise UnfitError(f"cannot be imported: {_cause(error)}") from None
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            own = [key for key, value in vars(module).items() if inspect.isfunction(value)]
            raise UnfitError(f"is not in that file, which has {', '.join(own[:12]) or 'no function'}")
        found = getattr(found, part)
    return Caller(found), digest(map(Path.read_bytes, [path, *_own_files(root)]))


def _serve(caller: Caller, calls: BinaryIO, say: Callable[[str], None]) -> None:
    open_calls: dict[int, Future[str]] = {}

    def answer(number: int, outcome: Future[str]) -> None:
        del open_calls[number]
        if not outcome.cancelled():
            say(f"{number} {outcome.result()}")

    for line in calls:
        number, arguments = json.loads(line)
        if arguments is not None:
            open_calls[number] = outcome = caller.call(arguments)
            outcome.add_done_callback(partial(answer, number))
        elif cancelled := open_calls.get(number):
            cancelled.cancel()


def main(path: str, name: str) -> None:
    """It ends when its standard input closes, which the system sees to however the parent ends."""
    # The user's code, and any program that it starts, must neither read nor write what is ours.
    calls, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    writing = threading.Lock()

    def say(line: str) -> None:
        with writing, suppress(OSError):
            outcomes.write(f"{line}\n".encode())
            outcomes.flush()

    try:
        caller, code = _load(Path(path), name)
        say(json.dumps({"keywords": caller.keywords, "code": code}))
        _serve(caller, calls, say)
    except UnfitError as error:
        say(json.dumps({"error": str(error)}))
    finally:
        exit_soon(0)


def exit_soon(code: int) -> None:
    """The interpreter would wait for ever for a thread that the user's code has left hanging."""
    timer = threading.Timer(SECONDS_TO_EXIT, os._exit, [code])
    timer.daemon = True
    timer.start()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The Python functions that the user has named in this process, which are the only code that a run can call.

Naming one gives it a random address. A stored run holds only addresses that mean nothing any more, so no
file that a run names is ever opened.
"""

import asyncio
import inspect
import json
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol

from fire_tui.core.errors import InputError, UnusableError, WrongRepliesError
from fire_tui.core.files import typed_path
from fire_tui.core.plan import ModelSpec
from fire_tui.core.text import printable
from fire_tui.providers.applications import caller
from fire_tui.providers.applications.caller import SECONDS_TO_EXIT, Caller, UnfitError, digest


class Function(Protocol):
    # Both are known once it is open: which of `tools` and `conversation` it takes, and a hash of its source.
    keywords: list[str]
    code: str

    def open(self) -> None:
        """It may take as long as the user's imports do. Raises `UnfitError`."""

    def call(self, arguments: Mapping[str, Any]) -> Future[str]:
        """As `Caller.call`."""

    def close(self) -> None: ...


_NAMED: dict[str, Function] = {}


def _register(function: Function) -> str:
    _NAMED[address := f"python://{secrets.token_hex(16)}"] = function
    return address


def locate(typed: str) -> tuple[str, str]:
    """The model and the address for what follows `python/`. Nothing is imported."""
    name, _, token = typed.rpartition("@")
    if f"python://{token}" in _NAMED:
        return name, f"python://{token}"
    file, _, name = typed.rpartition(":")
    if not (file.endswith(".py") and all(map(str.isidentifier, name.split(".")))):
        raise InputError(
            f"Name a file and a function in it, as python/bot.py:answer, and not python/{typed}."
        )
    path = typed_path(file).absolute()
    return f"{path.name}:{name}", _register(FileFunction(path, name))


def given(function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None) -> str:
    """A name for it that `locate` knows, until that name is passed to `forget`."""
    inner = _unwrapped(function)
    token = _register(GivenFunction(function, loop)).removeprefix("python://")
    return f"python/{getattr(inner, '__name__', type(inner).__name__)}@{token}"


def forget(name: str) -> None:
    _NAMED.pop(f"python://{name.rpartition('@')[2]}", None)


def is_named(spec: ModelSpec) -> bool:
    return bool(spec.urls) and spec.urls[0] in _NAMED


def function_of(spec: ModelSpec) -> Function:
    if not is_named(spec):
        raise InputError(f"{spec.name} is Python code, which is run only where it is named. Name it again.")
    return _NAMED[spec.urls[0]]


def check_file(spec: ModelSpec) -> None:
    if isinstance(function := function_of(spec), FileFunction) and not function.path.is_file():
        raise InputError(f"{spec.name} names {function.path}, which does not exist.")


def opened(spec: ModelSpec) -> Function:
    check_file(spec)
    function = function_of(spec)
    try:
        function.open()
    except UnfitError as error:
        function.close()
        raise InputError(f"{spec.name} {printable(str(error))}.") from None
    return function


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, partial):
        function = function.func
    return function


class GivenFunction:
    """One that was handed to the Python API. It runs in the caller's process, among the caller's objects."""

    def __init__(self, function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None) -> None:
        self._function, self._loop = function, loop
        self._caller: Caller | None = None
        self.keywords: list[str] = []
        self.code = ""

    def open(self) -> None:
        self._caller = self._caller or Caller(self._function, self._loop)
        self.keywords = self._caller.keywords
        inner = _unwrapped(self._function)
        # Only its own source: its file is often the script that calls `evaluate`, and later `resume`.
        with suppress(OSError, TypeError):
            source = inspect.getsource(inner if inspect.isroutine(inner) else type(inner))
            if getattr(inner, "__name__", "") != "<lambda>":  # whose source is the whole line around it
                self.code = digest([source.encode()])

    def call(self, arguments: Mapping[str, Any]) -> Future[str]:
        assert self._caller
        # A copy, so that the function cannot change an item's tools.
        return self._caller.call(json.loads(json.dumps(arguments)))

    def close(self) -> None:
        if self._caller:
            self._caller.close()
        self._caller = None


class FileFunction:
    """It runs in a process of its own. So it cannot stall the run, print into its output or end it, and two
    versions of one application can each import their own `retriever`."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self._name = path, name
        self.keywords: list[str] = []
        self.code = ""
        self._process: _Process | None = None

    def open(self) -> None:
        if self._process is None:
            self._process = _Process(self.path, self._name, "")
            try:
                self.keywords, self.code = self._process.ready.result()
            except BaseException:
                self._process.kill()
                raise

    def call(self, arguments: Mapping[str, Any]) -> Future[str]:
        while not (self._process and (outcome := self._process.call(arguments))):
            self._process = _Process(self.path, self._name, self.code)
        return outcome

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.close()


class _Process:
    """Threads do all its reading and writing, so it belongs to no event loop."""

    def __init__(self, path: Path, name: str, code: str) -> None:
        """One that replaces another must have that one's `code`."""
        self.ready = Future[tuple[list[str], str]]()
        self._code = code
        self._numbers = count()
        self._open_calls: dict[int, Future[str]] | None = {}  # None once it has ended
        self._ending = threading.Lock()
        self._to_send = SimpleQueue[object]()
        # -P keeps our modules off its path. In its own session, Ctrl-C lets the calls in flight finish.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-u", caller.__file__, str(path), name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"},
        )
        self._relay = threading.Thread(target=self._relay_prints, daemon=True)
        self._relay.start()
        for job in (self._write, self._read):
            threading.Thread(target=job, daemon=True).start()

    def call(self, arguments: Mapping[str, Any]) -> Future[str] | None:
        """None if the process has ended."""
        number, outcome = next(self._numbers), Future[str]()
        with self._ending:
            if self._open_calls is None:
                return None
            self._open_calls[number] = outcome
        self._to_send.put([number, arguments])
        outcome.add_done_callback(partial(self._cancel_if_cancelled, number))
        return outcome

    def close(self) -> None:
        self._to_send.put(None)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(SECONDS_TO_EXIT)
        self.kill()
        self._relay.join(0.2)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def _cancel_if_cancelled(self, number: int, outcome: Future[str]) -> None:
        if outcome.cancelled():
            self._to_send.put([number, None])

    def _write(self) -> None:
        assert self._child.stdin
        with suppress(OSError), self._child.stdin as pipe:
            for message in iter(self._to_send.get, None):
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _read(self) -> None:
        assert self._child.stdout and self._open_calls is not None
        open_calls, error = self._open_calls, None
        with self._child.stdout as pipe:
            hello = json.loads(pipe.readline() or "{}")
            if "error" in hello:
                error = hello["error"]
            elif hello and self._code not in ("", hello["code"]):
                error = "has been changed while the run went on"
            elif hello:
                self.ready.set_result((hello["keywords"], hello["code"]))
                for line in pipe:
                    number, _, said = line.decode().partition(" ")
                    if line.endswith(b"\n"):
                        with suppress(InvalidStateError):
                            open_calls.pop(int(number)).set_result(said)
        with self._ending:
            self._open_calls = None
        self.close()
        ended = f"ended its process, with the exit code {self._child.returncode}"
        if not self.ready.done():
            self.ready.set_exception(UnfitError(error or f"{ended}, as it was imported"))
        for outcome in open_calls.values():
            with suppress(InvalidStateError):
                # It cannot be told which call ended it, so each is tried again.
                outcome.set_exception(
                    WrongRepliesError(f"The function {error}.")
                    if error
                    else UnusableError(f"the function {ended}")
                )

    def _relay_prints(self) -> None:
        """To whatever stderr is at the time: a dashboard puts something there that shows nothing."""
        assert self._child.stderr
        with self._child.stderr as pipe:
            for line in iter(partial(pipe.readline, 1 << 16), b""):
                with suppress(Exception):
                    sys.stderr.write(printable(line.decode(errors="replace")))
                    sys.stderr.flush()

"""Runs fire-tui on a pseudo-terminal whose output is drained, as a terminal emulator would, or blocked."""

import os
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self, TextIO

from benchmarks.process import ROOT, BadRunError, environment

_LEAVE_FULL_SCREEN = b"\x1b[?1049l"
_MOST_SECONDS = 120


@contextmanager
def full_pipe() -> Iterator[tuple[TextIO, TextIO]]:
    """Its two ends. It is full of null bytes, so the next write blocks."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writing, bytes(4096))
    os.set_blocking(writing, True)
    with os.fdopen(reading, encoding="utf-8") as source, os.fdopen(writing, "w", encoding="utf-8") as sink:
        yield source, sink


class Terminal:
    def __init__(self, folder: Path, *arguments: object, stopped: bool = False) -> None:
        """One that is `stopped` takes no output, as after Ctrl-S."""
        self._ours, theirs = os.openpty()
        self._name = os.ttyname(theirs)
        if stopped:
            termios.tcflow(theirs, termios.TCOOFF)
        termios.tcsetwinsize(theirs, (40, 120))
        self._output = bytearray()
        self._typed_at = 0
        self.began = time.monotonic()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "fire_tui", *map(str, arguments)],
            cwd=folder,
            env=environment({"PYTHONPATH": str(ROOT), "TERM": "xterm-256color", "COLORTERM": "truecolor"}),
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()

    def _drain(self) -> None:
        with suppress(OSError):  # how Linux says that the other end has closed
            while piece := os.read(self._ours, 1 << 16):
                self._output += piece

    def restart_output(self) -> None:
        theirs = os.open(self._name, os.O_WRONLY | os.O_NOCTTY)
        termios.tcflow(theirs, termios.TCOON)
        os.close(theirs)

    def press(self, keys: str) -> None:
        self._typed_at = len(self._output)
        os.write(self._ours, keys.encode())

    def wait_for(self, words: str) -> None:
        """Until they have been written since the last key press."""
        self.wait_until(lambda: self._output.find(words.encode(), self._typed_at) >= 0)

    def wait_for_quiet(self, seconds: float) -> None:
        """It gives up after a while, since a cursor may blink for ever."""
        for _ in range(10):
            written = len(self._output)
            time.sleep(seconds)
            if written == len(self._output):
                return

    def wait_until(self, condition: Callable[[], bool], every: float = 0.002) -> None:
        deadline = time.monotonic() + _MOST_SECONDS
        while True:
            closed = not self._reader.is_alive()
            if condition():
                return
            if closed or time.monotonic() > deadline:
                raise BadRunError(f"the terminal never showed what was expected\n{self.scrollback[-2000:]}")
            time.sleep(every)

    def finish(self) -> int:
        code = self.process.wait(_MOST_SECONDS)
        self._reader.join()
        return code

    @property
    def scrollback(self) -> str:
        """What was written after the dashboard closed."""
        return self._output.rpartition(_LEAVE_FULL_SCREEN)[2].decode(errors="replace")

    @property
    def is_restored(self) -> bool:
        return _LEAVE_FULL_SCREEN in self._output and bool(termios.tcgetattr(self._ours)[3] & termios.ECHO)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.finish()
        os.close(self._ours)

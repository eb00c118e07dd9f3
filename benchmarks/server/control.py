"""A case's handle on a server."""

import os
import subprocess
import sys
from typing import Self

import msgspec

from benchmarks.process import ROOT, BadRunError
from benchmarks.server.settings import Behaviour, Counts


class Server:
    def __init__(self, behaviour: Behaviour) -> None:
        command = [sys.executable, "-m", "benchmarks.server", msgspec.json.encode(behaviour).decode()]
        self._process = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.url = f"http://127.0.0.1:{int(self._read_line())}/v1"

    def counts(self) -> Counts:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()
        return msgspec.json.decode(self._read_line(), type=Counts)

    def give_way(self) -> None:
        """It gets only the CPU that the client leaves, as if it were on another machine."""
        os.setpriority(os.PRIO_PROCESS, self._process.pid, 19)

    def kill(self) -> None:
        with self._process:
            self._process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _read_line(self) -> bytes:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return line
        raise BadRunError("the server has stopped")

"""Follows a page of the manual as its reader would.

- A block after a line that ends in "as `NAME`:" is saved under that name.
- An `sh` block is run, and must exit with 0, or with the code in its comment "# exits with N".
- A `text` block has lines that the last `sh` block printed, in their order. "..." stands for any text.
- A comment before a block changes that: <!-- not run -->, <!-- figures vary --> or <!-- screen: WORD -->,
  which gives the command a terminal, and quits once the word is on it.
"""

import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from select import select
from typing import NamedTuple

_BLOCK = re.compile(r"(?ms)^([^\n]*)\n+```(\w+)\n(.*?)^```$")
_PATIENCE = 300  # seconds with no output
_FIGURE = r"\d[\d,]*(?:\.\d+)?"
_TIME = rf"{_FIGURE} ?m?s\b"


class Block(NamedTuple):
    lead: str  # the line before it
    language: str
    text: str

    @property
    def file(self):
        return (found := re.search(r"as `([^`]+)`:$", self.lead)) and found[1]


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall(page)]


def follow(page):
    """In the working folder. Yields each command with what it printed, and each output that is shown."""
    printed = ""
    for block in blocks(page):
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "text":
            yield block, printed
        elif "<!-- not run" not in block.lead:
            assert block.language == "sh", f"This block is neither a file nor a command:\n{block.text}"
            printed = _run(block)
            yield block, printed


def _run(block):
    word = re.search(r"<!-- screen: (.*) -->", block.lead)
    ours, theirs = pty.openpty() if word else os.pipe()
    ends = {"stdin": theirs if word else subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    # A block that fails must not leave its service behind.
    script = f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{block.text}"
    with subprocess.Popen(["bash", "-eo", "pipefail", "-c", script], start_new_session=True, **ends) as shell:
        os.close(theirs)
        printed, awaited = b"", word and word[1].encode()
        with os.fdopen(ours, "rb", 0) as output, suppress(OSError):  # which is how a terminal ends
            while select([output], [], [], _PATIENCE)[0] and (more := output.read(65536)):
                printed += more
                if awaited and awaited in printed:
                    os.write(ours, b"q")
                    awaited = None
        try:
            shell.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
    text, code = printed.decode(errors="replace"), re.search(r"# exits with (\d+)", block.text)
    assert shell.returncode == (int(code[1]) if code else 0) and not awaited, f"{block.text}\n{text}"
    assert "Traceback" not in text, text
    return text


def missing(shown, printed):
    """The first of the lines that are shown which was not printed, if any."""
    varies = rf"{_FIGURE}|[▁-█]" if "<!-- figures vary" in shown.lead else _TIME

    def plain(line):
        return re.sub("─+", "─", " ".join(re.sub(varies, "#", line).split()))

    rest = map(plain, printed.splitlines())
    for line in shown.text.splitlines():
        pattern = ".*".join(map(re.escape, plain(line).split("...")))
        if line.strip(" .") and not any(re.fullmatch(pattern, each) for each in rest):
            return line
    return None

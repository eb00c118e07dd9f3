"""Serves the default model, downloaded on first use, or the user's own GGUF file, in a child process."""

import os
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from fire_tui.core.errors import InputError, install_command
from fire_tui.core.files import replacing
from fire_tui.core.text import one_line
from fire_tui.core.types import Progress
from fire_tui.net.download import HUB, RemoteFile, cache_dir, exclusive, fetch
from fire_tui.providers.local import CONTEXT_TOKENS, DEFAULT_MODEL, SLOTS

_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")
# On a larger machine, further cores are often hyper-threads or efficiency cores.
_MOST_THREADS = 8


def thread_count() -> int:
    """One core is left for the dashboard and the rest of the machine."""
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    return max(1, min(_within_quota(cores) - 1, _MOST_THREADS))


def _within_quota(cores: int) -> int:
    """A container sees all the host's cores, however few it may use."""
    try:
        quota, period = map(int, _CONTAINER_QUOTA.read_text().split())
    except (OSError, ValueError):
        return cores
    return min(cores, quota // period)


_CHILD = Path(__file__).with_name("child.py")
_LOG_LINES_SHOWN = 6

# Apart from the terminal, so that Ctrl-C and a hang-up leave the replies in flight to the parent.
if sys.platform == "win32":
    _CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
else:
    _CREATION_FLAGS = 0


class StartError(Exception):
    """The child ended before it was ready. The message holds the end of its log."""


@contextmanager
def running(weights: Path, alias: str, while_loading: Callable[[], None]) -> Iterator[str]:
    """The base URL of a child that serves `weights` until the block ends."""
    settings = (weights, alias, SLOTS, CONTEXT_TOKENS, thread_count())
    with (
        subprocess.Popen(
            # -P keeps the child's neighbours from shadowing installed packages.
            [sys.executable, "-P", _CHILD, *map(str, settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=_CREATION_FLAGS,
        ) as child,
        ThreadPoolExecutor() as readers,
    ):
        try:
            assert child.stdout and child.stderr
            # The log is read all along, since a full pipe would stall the server.
            log = readers.submit(deque, child.stderr, _LOG_LINES_SHOWN)
            address = readers.submit(child.stdout.readline)
            while_loading()
            while not wait([address], timeout=0.2).done:
                while_loading()
            if not address.result():
                lines = [f"  {one_line(line.decode(errors='replace'))}" for line in log.result()]
                raise StartError("\n".join([f"llama.cpp ended with status {child.wait()}:", *lines]))
            yield address.result().decode().strip()
        finally:
            # It holds nothing that needs saving.
            child.kill()


_REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
_SHA256 = {
    "config.json": "089690e22b9eafadcdd385afa5b6f3ea2446674ff5398c71df23be059d7c795d",
    "chat_template.jinja": "9524df67b77a7b25a2dfee898f75b316a157eb9d855b51e32aeac79d7c8a83ce",
    "tokenizer.json": "e2bad66439538cb4d5a7580680932432ed9ece9d3b8577e675512bdf11599253",
    "model.safetensors": "21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc",
}
SOURCES = tuple(
    RemoteFile(f"{HUB}/ibm-granite/{DEFAULT_MODEL}/resolve/{_REVISION}/{name}", f"sha256:{digest}")
    for name, digest in _SHA256.items()
)


def default_weights(progress: Progress) -> Path:
    """The file only ever appears whole, so later starts trust it without reading it."""
    target = cache_dir() / "models" / f"{DEFAULT_MODEL}-{_REVISION[:7]}-q8_0.gguf"
    try:
        if not target.exists():
            with exclusive(target, progress):
                # Another process may have made it while this one waited.
                if not target.exists():
                    _build(target, progress)
    except OSError as error:
        raise InputError(
            f"Could not write the local model to {target.parent}: {error}\n"
            "It needs 1.1 GB there. FIRE_TUI_CACHE can name another folder."
        ) from None
    return target


def _build(target: Path, progress: Progress) -> None:
    # Imported here, so that later starts cost no import of NumPy.
    from fire_tui.providers.local.convert import convert

    source = target.with_name(DEFAULT_MODEL)
    for remote in SOURCES:
        fetch(remote, source / remote.name, progress)
    with replacing(target) as draft:
        # A conversion that was killed has left its own, and the lock says that none is at work.
        for stale in set(draft.parent.glob(f".{target.name}.*{draft.suffix}")) - {draft}:
            stale.unlink()
        convert(source, draft, progress)
    # This refuses a link, so a user's own copy of the model that is linked here is kept.
    shutil.rmtree(source, ignore_errors=True)


_EXTRA = ("xllamacpp", "gguf", "numpy")


def check_servable(model: str) -> None:
    """Raises for a missing extra or an unusable file, without downloading or starting anything."""
    _require_extra()
    if model:
        _own_file(model)


@contextmanager
def serve(model: str, progress: Progress) -> Iterator[str]:
    """The base URL of a ready server. `model` is a GGUF file's path, or empty for the default.

    The URL's path is what keeps other users out, and it is good for this block only.
    """
    _require_extra()
    if model:
        weights, alias = _own_file(model), Path(model).stem
        advice = "Check that the file is whole and fits in memory, or update xllamacpp for a newer model."
    else:
        weights, alias = default_weights(progress), DEFAULT_MODEL
        advice = "If memory is not short, delete that file to have it made again."
    try:
        with running(weights, alias, lambda: progress(f"Loading {alias}", 0, None)) as url:
            yield url
    except StartError as error:
        raise InputError(f"Could not load {weights}. {error}\n{advice}") from None


def _require_extra() -> None:
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise InputError(f"The local model needs {', '.join(missing)}. Run: {install_command('local')}")


def _own_file(model: str) -> Path:
    try:
        path = Path(model).expanduser().absolute()
        with path.open("rb") as file:
            magic = file.read(4)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot read the model: {error}. Name a GGUF file, as in local/model.gguf or "
            "local//absolute/path/model.gguf."
        ) from None
    if magic != b"GGUF":
        raise InputError(f"{path} is not a GGUF file. Download the model's GGUF version, or convert it.")
    return path

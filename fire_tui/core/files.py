"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """A draft to write. It takes the place and the permissions of `path` if the block ends without error."""
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    draft = real.with_name(f".{real.name[:100]}.{os.getpid()}.draft")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600 if real.exists() else mode)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if real.exists():
            draft.chmod(real.stat().st_mode)
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)


def typed_path(text: str, folder: Path = Path()) -> Path:
    """With ~ for a home, as in a shell: where that names no user, it is part of the name."""
    return folder / os.path.expanduser(text)  # noqa: PTH111

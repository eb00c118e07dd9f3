"""What a run needs of its folder: a journal that is safe there, the writer's lock, and privacy."""

import errno
import os
import re
import stat
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from fire_tui.core.errors import InputError

_VARIABLE = "FIRE_TUI_JOURNAL"
_MOUNT_TABLE = Path("/proc/self/mounts")
# Network file systems are too many to list, so any other kind is taken for one.
_LOCAL = re.compile(r"ext[234]|xfs|btrfs|zfs|f2fs|bcachefs|(tmp|ram|root|ecrypt)fs|overlay|apfs|hfs|ntfs3?")
_LOCKS_STAY_ON_THIS_MACHINE = re.compile(r"nolocks?|locallocks|local_lock=(all|flock|posix)|localflock|nobrl")
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


class Mount(NamedTuple):
    point: Path
    kind: str
    options: list[str]


def can_use_log(folder: Path) -> bool:
    """Whether the write-ahead log is safe there."""
    if chosen := _chosen_journal():
        return chosen == "wal"
    if sys.platform == "win32":
        # A mapped drive resolves to its \\server\share.
        return not folder.resolve().drive.startswith("\\\\")
    mount = _mount_of(folder)
    return bool(mount and _LOCAL.fullmatch(mount.kind))


def require_locks(folder: Path) -> None:
    """Without them SQLite only says that the file is busy, and after a long wait."""
    if sys.platform == "win32" or can_use_log(folder):
        return
    import fcntl
    from tempfile import TemporaryFile

    try:
        for lock in (fcntl.lockf, fcntl.flock):  # SQLite's kind, and that of run.lock
            with TemporaryFile(dir=folder) as file:
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            raise InputError(
                f"The file system of {folder} has no file locks ({error.strerror}), and a run needs them. "
                "Keep the run on a local disk, and copy its folder when it has ended."
            ) from None


def require_shared_locks(folder: Path) -> None:
    """A reader that cannot see the writer's lock takes a write in progress for a crash, and undoes it."""
    mount = None if _chosen_journal() else _mount_of(folder)
    for option in filter(_LOCKS_STAY_ON_THIS_MACHINE.fullmatch, mount.options if mount else ()):
        raise InputError(
            f"{folder} is mounted with {option}, so other machines would not see the run's locks. Keep "
            f"the run on a local disk, or set {_VARIABLE}=rollback if no other machine opens it meanwhile."
        )


def _chosen_journal() -> str:
    chosen = os.environ.get(_VARIABLE, "").strip().lower()
    if chosen not in ("", "wal", "rollback"):
        raise InputError(f"{_VARIABLE} must be wal or rollback.")
    return chosen


def _mount_of(folder: Path) -> Mount | None:
    path = folder.resolve()
    points = {path, *path.parents}
    above = [mount for mount in _mounts() if mount.point in points]
    # Of several at one point, as with an automount, the last is on top.
    return max(reversed(above), key=lambda mount: len(mount.point.parts), default=None)


def _mounts() -> list[Mount]:
    try:
        return _mac_mounts() if sys.platform == "darwin" else _linux_mounts()
    except OSError:
        return []


def _linux_mounts() -> list[Mount]:
    def unescaped(point: str) -> Path:
        return Path(re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), point))

    rows = re.findall(r"(?m)^[^ \n]* ([^ ]+) ([^ ]+) ([^ ]+) ", os.fsdecode(_MOUNT_TABLE.read_bytes()))
    return [Mount(unescaped(point), kind, options.split(",")) for point, kind, options in rows]


def _mac_mounts() -> list[Mount]:
    import subprocess

    table = os.fsdecode(subprocess.run(["/sbin/mount"], capture_output=True).stdout)
    rows = re.findall(r"(?m) on (/.*) \((\w+)(.*)\)$", table)
    return [Mount(Path(point), kind, options.split(", ")) for point, kind, options in rows]


_FILE_NAME = "run.lock"


def lock_for_writing(folder: Path) -> BaseFileLock:
    require_locks(folder)
    require_shared_locks(folder)
    path = folder / _FILE_NAME
    try:
        if not path.exists():
            path.touch(file_mode(folder))
        lock = FileLock(path, mode=stat.S_IMODE(path.stat().st_mode), thread_local=False)
        # The short wait outlasts a reader that is only asking `is_running`.
        lock.acquire(timeout=0.5)
    except Timeout:
        raise InputError(
            f"Another fire-tui is working on {folder}. `fire-tui view {folder}` follows it."
        ) from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    return lock


def is_running(folder: Path) -> bool:
    """Whether a writer holds the lock. Readers ask for it shared, so that none takes another for a writer."""
    try:
        with (folder / _FILE_NAME).open("rb") as file:
            if sys.platform == "win32":
                # There are no shared locks, but a reader lets go at once.
                with FileLock(file.name, timeout=0.1):
                    return False
            import fcntl

            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError | Timeout)
    return False


def make_folder(folder: Path) -> None:
    """A run holds its owner's questions, so only the owner may enter, unless its parent is a group's."""
    folder.mkdir(0o777 if _is_for_group(folder.parent) else 0o700)


def claim_folder(folder: Path) -> Path:
    """Makes it, or else one with a number added. Runs that begin at once never get the same."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            make_folder(claimed := folder.with_name(f"{folder.name}-{number}") if number > 1 else folder)
            break
    return claimed


def file_mode(folder: Path) -> int:
    """For a new run's files, before the umask. SQLite gives its journals the mode of the run's file."""
    return 0o666 if _is_for_group(folder) or _is_for_group(folder.absolute().parent) else 0o600


def create_like(path: Path, model: Path) -> None:
    if not path.exists():
        path.touch(stat.S_IMODE(model.stat().st_mode))


def _is_for_group(folder: Path) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            return bool(os.getxattr(folder, "system.posix_acl_default"))
    return bool(folder.stat().st_mode & stat.S_ISGID)

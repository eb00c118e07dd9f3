"""The text of a PDF. pypdf runs in a process of its own, so that its time and memory can be bounded."""

import json
import subprocess
import sys
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

PDF_BYTES = 200 * 2**20
PDF_SECONDS = 300
_MEMORY_BYTES = 4 * 2**30
_ENCRYPTED = "is encrypted, and reading it needs the whole extra pdf:"


class PdfError(Exception):
    """What is wrong with the file, as a clause that follows its name."""


def read_pages(path: Path, most_characters: int) -> tuple[str, ...]:
    """Each page's text, which is empty where it has none."""
    if find_spec("pypdf") is None:
        raise PdfError(f"is a PDF, which needs the extra pdf: {_how_to_install()}")
    status = path.stat()
    if status.st_size > PDF_BYTES:
        raise PdfError(f"is over the limit of {PDF_BYTES >> 20} MB for a PDF.")
    return _read_in_worker(path, most_characters, (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=256)  # Some commands pass over their items twice.
def _read_in_worker(path: Path, most_characters: int, version: tuple[int, int]) -> tuple[str, ...]:
    # -P keeps this folder, whose modules have common names, off the import path.
    command = [sys.executable, "-P", __file__, str(most_characters)]
    try:
        with path.open("rb") as file:
            ended = subprocess.run(command, stdin=file, capture_output=True, timeout=PDF_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        raise PdfError(f"took more than {PDF_SECONDS} s to read. Split it, or save its text.") from None
    except subprocess.CalledProcessError:
        raise PdfError("stopped the PDF reader. Save it again, or save its text.") from None
    found = json.loads(ended.stdout)
    if found == _ENCRYPTED:
        raise PdfError(f"{found} {_how_to_install()}")
    if isinstance(found, str):
        raise PdfError(found)
    return tuple(found)


def _how_to_install() -> str:
    from fire_tui.core.errors import install_command  # The worker runs without this package.

    return install_command("pdf")


def _extract(most_characters: int) -> list[str] | str:
    """The pages of the PDF on standard input, or what is wrong with it."""
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, FileNotDecryptedError

    pages = []
    try:
        for page in PdfReader(sys.stdin.buffer).pages:
            # A font's table may give half a character, which cannot be stored.
            pages.append(page.extract_text().encode(errors="replace").decode().strip())
            if (most_characters := most_characters - len(pages[-1])) < 0:
                return f"has more text than a document may, by page {len(pages):,}. Split it."
    except FileNotDecryptedError:
        return "needs a password. Save a copy that has none."
    except DependencyError:
        return _ENCRYPTED
    except MemoryError:
        return f"needs more than {_MEMORY_BYTES >> 30} GB of memory to read. Split it, or save its text."
    except Exception as error:  # pypdf lets many kinds through.
        return f"is damaged, or is not a PDF ({str(error)[:100]}). Save it again."
    if not any(pages):
        return "holds no text, and may be a scan. Put it through OCR first."
    return pages


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(
            resource.RLIMIT_AS, (min(hard, _MEMORY_BYTES) if hard > 0 else _MEMORY_BYTES, hard)
        )
    json.dump(_extract(int(sys.argv[1])), sys.stdout)

"""Labels in English or Chinese. The English is the key to the tables in zh/."""

import os
from functools import cache
from pathlib import Path

from msgspec import Struct

from fire_tui.core.types import Language


class Translator(Struct, frozen=True):
    """Each app has its own, and passes it as `tr` to whatever words or draws for it."""

    language: Language

    def __call__(self, english: str, /, **values: object) -> str:
        """The label in this language, with its `{slots}` filled."""
        label = chinese().get(english, english) if self.language == "zh" else english
        return label.format(**values) if values else label


# What is printed stays English, for the scripts that read it.
ENGLISH = Translator("en")


def preferred_language() -> Language:
    names = ("FIRE_TUI_LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
    setting = next(filter(None, map(os.environ.get, names)), "")
    return "zh" if setting.lower().startswith("zh") else "en"


@cache
def chinese() -> dict[str, str]:
    import tomli

    paths = sorted(Path(__file__).with_name("zh").glob("*.toml"))
    return {
        key: label for path in paths for key, label in tomli.loads(path.read_text(encoding="utf-8")).items()
    }

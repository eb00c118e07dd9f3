"""The suites that fire-tui knows by name, and whether each is ready. Nothing is downloaded to say so."""

from collections.abc import Container, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core import taxonomy
from fire_tui.core.plan import SuiteSpec
from fire_tui.core.plugins import installed
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.types import Item, Language
from fire_tui.net.download import RemoteFile, cache_dir
from fire_tui.suites import casework
from fire_tui.suites.layout import Layout
from fire_tui.suites.matrix import VERSION
from fire_tui.suites.own.items import USER_ITEMS
from fire_tui.suites.prompter import Prompter
from fire_tui.suites.published import downloads
from fire_tui.suites.published.dianjin import CCC, CFLUE, FINQA, GPQA, MATH_500
from fire_tui.suites.published.downloads import RemoteFolder
from fire_tui.suites.published.financeiq import FINANCEIQ
from fire_tui.suites.published.fire import FIRE_EXAM, FIRE_SCENE
from fire_tui.suites.published.reports import FINANCE_REASONING, FINANCEBENCH, TAT_QA
from fire_tui.suites.reading import read_items


class FileSuite(Struct, frozen=True):
    """A `Suite` that is one file of rows, or a folder of them."""

    name: str
    source: RemoteFile | RemoteFolder | None = None  # None: not published, so the user brings the file
    layout: Layout | None = None  # None: known from the file's fields
    notes: tuple[str, ...] = ()  # true of `source`, and so not of a custom copy
    by_subject: bool = False  # as in `SuiteSpec`

    def locate(self, context: SuiteContext) -> Path:
        if self.source is None:
            return downloads.locate_private(self.name, context)
        if isinstance(self.source, RemoteFolder):
            return downloads.locate_folder(self.name, self.source, context)
        return downloads.locate_published(self.name, self.source, context)

    def items_in(self, given: Path) -> Path:
        """The user's folder may be the publisher's whole, with the worked examples beside the items."""
        inner = given / self.source.name if isinstance(self.source, RemoteFolder) else given
        return inner if inner.is_dir() else given

    def part_note(self, digests: dict[Path, str]) -> tuple[str, ...]:
        if not isinstance(self.source, RemoteFolder):
            return ()
        held, whole = self.source.held_in(digests), len(self.source.sha256)
        return (f"Only {len(held)} of its {whole} files: {', '.join(held)}.",) if len(held) < whole else ()

    def items(self, path: Path, context: SuiteContext) -> Iterator[Item]:
        return read_items(path, context, self.layout)

    def is_true_copy(self, path: Path, digests: dict[Path, str]) -> bool:
        """`digests` has the SHA-256 of the file, or of each file in the folder."""
        if isinstance(self.source, RemoteFolder):
            return bool(self.source.held_in(digests))
        if self.source is None or path not in digests:
            return False
        return self.source.checksum == f"sha256:{digests[path]}" or self.source.matches(path)


BUILT_IN = {
    suite.name: suite
    for suite in (
        # These four are generated. As files, they are only ever the user's own copies.
        FileSuite("starter"),
        FileSuite("matrix"),
        FileSuite("casework"),
        FileSuite("casework-twin"),
        FileSuite("fire-exam", downloads.FIRE_EXAM_FILE, FIRE_EXAM),
        FileSuite(
            "fire-scene",
            downloads.FIRE_SCENE_FILE,
            FIRE_SCENE,
            ("Only 43 of FIRE's 3,000 scenarios are public. Their pillars are model-labelled.",),
        ),
        FileSuite("cflue", downloads.CFLUE_FILE, CFLUE),
        FileSuite("finqa", downloads.FINQA_FILE, FINQA),
        FileSuite("ccc", None, CCC),
        FileSuite("math-500", downloads.MATH_500_FILE, MATH_500),
        FileSuite("gpqa-diamond", downloads.GPQA_DIAMOND_FILE, GPQA),
        FileSuite("finance-reasoning", downloads.FINANCE_REASONING_FILES, FINANCE_REASONING),
        FileSuite(
            "financebench",
            downloads.FINANCEBENCH_FILE,
            FINANCEBENCH,
            ("Asked with the pages that hold the evidence. Its authors had people grade the replies.",),
        ),
        FileSuite("financeiq", downloads.FINANCEIQ_FILES, FINANCEIQ, by_subject=True),
        FileSuite("tat-qa", downloads.TAT_QA_FILE, TAT_QA),
    )
}
JUDGE_NEEDED_FOR = {
    "financebench": "The judge compares replies with the golds that are in words, 98 of the publisher's 150. "
}

GROUPS = {name: group.members for name, group in taxonomy.GROUPS.items()}


def members_at_hand(group: str, given: Container[str], data_dir: Path | None) -> list[str]:
    """A group's suites, less the private ones that are neither `given` nor under --data-dir."""
    return [
        name
        for name in GROUPS.get(group, ())
        if BUILT_IN[name].source is not None or name in given or downloads.find_private(name, data_dir)
    ]


_HERE = Path(__file__).parent


class Seeded:
    """A suite that follows from a version, a seed, a size and a language."""

    name: str
    folder: str
    version: int
    usual_per_cell: int
    caveat: str

    def locate(self, context: SuiteContext) -> Path:
        return _HERE / self.folder

    def recipe(self, context: SuiteContext) -> tuple[int, int, Language | None]:
        return context.seed, context.per_cell or self.usual_per_cell, context.language

    def spec(self, context: SuiteContext) -> SuiteSpec:
        seed, per_cell, language = self.recipe(context)
        made: dict[str, int | str] = {
            "version": self.version,
            "seed": seed,
            "per_cell": per_cell,
            "language": language or "both",
        }
        note = f"Version {self.version}, seed {seed}. {self.caveat}"
        return SuiteSpec(self.name, _digest(made), notes=(note,), generated=made)


class Matrix(Seeded):
    name = folder = "matrix"
    version, usual_per_cell = VERSION, 15
    caveat = "Model-written, not reviewed by finance professionals, and not comparable with FIRE's scenarios."

    def items(self, path: Path, context: SuiteContext) -> Iterator[Item]:
        from fire_tui.suites.matrix.generate import generate

        return generate(*self.recipe(context), Prompter(context))


class Casework(Seeded):
    name = folder = "casework"
    version, usual_per_cell = casework.VERSION, 4
    caveat = "The episodes are model-written, and not reviewed by finance professionals."

    def items(self, path: Path, context: SuiteContext) -> Iterator[Item]:
        from fire_tui.suites.casework.generate import episodes

        return episodes(*self.recipe(context))


class CaseworkTwin(Casework):
    name = "casework-twin"
    caveat = "The twins are model-written, and not reviewed by finance professionals."

    def items(self, path: Path, context: SuiteContext) -> Iterator[Item]:
        from fire_tui.suites.casework.generate import twins

        return _prompted(twins(*self.recipe(context)), context)


class Starter:
    """The same items whatever the seed: a question for each exam, and three short ones for each cell."""

    def locate(self, context: SuiteContext) -> Path:
        return _HERE / "starter.jsonl"

    def spec(self, context: SuiteContext) -> SuiteSpec:
        digest = _digest(self.locate(context).read_text(encoding="utf-8"))
        return SuiteSpec(
            "starter", digest, notes=("The starter items are model-written and not part of FIRE.",)
        )

    def items(self, path: Path, context: SuiteContext) -> Iterator[Item]:
        return read_items(path, context, USER_ITEMS)


def _prompted(items: Iterator[Item], context: SuiteContext) -> Iterator[Item]:
    prompter = Prompter(context)
    return (replace(item, messages=prompter.messages(item)) for item in items)


def _digest(recipe: object) -> str:
    return sha256(repr(recipe).encode()).hexdigest()


GENERATED: dict[str, Matrix | Casework | Starter] = {
    "starter": Starter(),
    **{suite.name: suite for suite in (Matrix(), Casework(), CaseworkTwin())},
}
# Names on the command line that stand for other suites than the one of that name.
STANDS_FOR = {"casework": ("casework", "casework-twin"), "casework-alone": ("casework",)}


JudgeNeed = Literal["no", "optional", "yes", "unknown"]
DataState = Literal["here", "to download", "bring your own", "unknown"]

_ABOUT: dict[str, tuple[str, JudgeNeed]] = {
    "starter": ("110 model-written items, to try the tool", "no"),
    "matrix": ("Generated scenarios for all 67 cells; model-written", "no"),
    "casework": ("Cases that an agent works with tools; model-written", "no"),
    "casework-twin": ("The same cases as single questions; comes with casework", "no"),
    "fire-exam": ("FIRE's questions from 14 professional exams", "no"),
    "fire-scene": ("FIRE's 43 public business scenarios", "yes"),
    "cflue": ("3,864 Chinese finance exam questions", "no"),
    "finqa": ("Calculations on company reports", "optional"),
    "ccc": ("Compliance of customer service calls (private)", "yes"),
    "math-500": ("500 competition math problems", "no"),
    "gpqa-diamond": ("Graduate science questions (needs HF_TOKEN)", "no"),
    "finance-reasoning": ("2,238 financial calculations, in three levels", "no"),
    "financebench": ("150 questions on filings; 98 have golds in words", "yes"),
    "financeiq": ("7,123 Chinese exam questions in ten subjects", "no"),
    "tat-qa": ("1,663 questions on reports' tables and text", "no"),
}

CommercialUse = Literal["yes", "no", "unknown"]
_FIRES_TERMS: tuple[str, CommercialUse] = ("Apache-2.0; for evaluation only, not for training", "yes")
_TERMS: dict[str, tuple[str, CommercialUse]] = {
    **dict.fromkeys(GENERATED, ("Apache-2.0, as part of fire-tui", "yes")),
    "fire-exam": _FIRES_TERMS,
    "fire-scene": _FIRES_TERMS,
    "cflue": ("CC BY-NC-SA 4.0", "no"),
    "finqa": ("MIT", "yes"),
    "ccc": ("private; its owner's terms apply", "unknown"),
    "math-500": ("MIT", "yes"),
    "gpqa-diamond": ("gated under terms on Hugging Face, and not to be republished", "unknown"),
    "finance-reasoning": ("CC BY 4.0, by its paper", "yes"),
    "financebench": ("its repository states no licence", "unknown"),
    "financeiq": ("CC BY-NC-SA 4.0", "no"),
    "tat-qa": ("CC BY 4.0", "yes"),
}


class Listed(Struct, frozen=True):
    name: str
    about: str
    judge: JudgeNeed
    data: DataState
    path: Path | None = None  # where the data is here
    terms: str = "see its package"
    commercial_use: CommercialUse = "unknown"


def list_suites(data_dir: Path | None = None) -> list[Listed]:
    others = [
        Listed(name, f"From {entry.module}", "unknown", "unknown")
        for name, entry in installed("suite").items()
        if name not in BUILT_IN
    ]
    return [_listed(suite, data_dir) for suite in BUILT_IN.values()] + others


def _listed(suite: FileSuite, data_dir: Path | None) -> Listed:
    path, source = None, suite.source
    state: DataState = "here"
    if source is not None:
        places = (folder / suite.name / source.name for folder in (data_dir, cache_dir()) if folder)
        path = next(filter(source.is_in if isinstance(source, RemoteFolder) else Path.exists, places), None)
        state = "here" if path else "to download"
    elif suite.name not in GENERATED:
        path = downloads.find_private(suite.name, data_dir)
        state = "here" if path else "bring your own"
    return Listed(suite.name, *_ABOUT[suite.name], state, path, *_TERMS[suite.name])

"""The options that make a command a gate for CI, and how such a command ends."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fire_tui.cli.options import Flag, options
from fire_tui.core.errors import Exit, FireError, InputError
from fire_tui.core.options import Group, PossibleShare
from fire_tui.core.text import one_line

if TYPE_CHECKING:
    from fire_tui.report.categories import CategoryTable
    from fire_tui.report.gates import Check
    from fire_tui.report.pairing import Catalogue, Comparison, ModelRun
    from fire_tui.stats.status import RunView
    from fire_tui.stats.totals import Tally

Command = Callable[..., int]
_FILE = click.Path(path_type=Path, dir_okay=False, readable=False)
_PASSES_SHOWN = 8
_MARGIN = {
    "help": "The same gate, but pass only if it is surely less than this far behind, and else exit 3.",
    "default": None,
    "group": Group.GATES,
}


@dataclass
class Gate:
    """What was asked for, and the checks so far."""

    least: float | None = None
    on_regression: bool = False
    margin: float | None = None
    by: Sequence[str] = ()  # the tags whose categories are held too
    junit: Path | None = None
    markdown: Path | None = None
    checks: "list[Check]" = field(default_factory=list)
    _tables: "dict[Path, dict[str, CategoryTable]]" = field(default_factory=dict)

    @property
    def is_set(self) -> bool:
        return self.least is not None or self.on_regression

    def begin(self, names: str, *, has_other: bool = False) -> None:
        """Before any work, so that a file that cannot be written costs nothing. `names` are the gates."""
        if not (self.junit or self.markdown):
            return
        if not (self.is_set or has_other):
            flag, self.junit, self.markdown = "--junit" if self.junit else "--markdown", None, None
            raise InputError(f"{flag} writes a gate's checks, so it needs {names}.")
        self.write("The command did not come to its end.", only_plain_files=True)

    def compare(self, a: "ModelRun", b: "ModelRun", catalogue: "Catalogue | None" = None) -> "Comparison":
        from fire_tui.report.pairing import compare

        return compare(a, b, catalogue, self.by)

    def hold_scores(
        self,
        view: "RunView",
        models: Sequence[str] = (),
        suites: Sequence[str] = (),
        *,
        with_run: bool = False,
    ) -> None:
        """By default each model on each suite. `with_run` tells a model from its namesake in another run."""
        from fire_tui.report.gates import category_subject, gated_models

        if self.least is None:
            return
        tables = self._category_tables(view.folder) if self.by else {}
        for model in models or gated_models(view.totals):
            name = f"{model} ({view.folder})" if with_run else model
            for suite in suites or view.totals.suites:
                self.checks.append(_score_check(name, suite, view.totals.overall(model, suite), self.least))
                if table := tables.get(suite):
                    for values, tally in table.tallies[model].items():
                        subject = category_subject(suite, table.named(values))
                        self.checks.append(_score_check(name, subject, tally, self.least))

    def _category_tables(self, folder: Path) -> "dict[str, CategoryTable]":
        """By suite, for those that have the tags."""
        from fire_tui.report.categories import RunCategories

        if folder not in self._tables:
            categories = RunCategories(folder)
            tables = (categories.table(suite, self.by) for suite in categories.tags)
            self._tables[folder] = {each.suite: each for each in tables if each.has_tags}
            if not self._tables[folder]:
                self.undecided(
                    "fail-under", str(folder), "categories", f"{folder} has no {' or '.join(self.by)}."
                )
        return self._tables[folder]

    def hold_run(self, view: "RunView", *, with_run: bool = False) -> None:
        """Its scores, and the race against its baseline. An incomplete run never passes."""
        from fire_tui.report.gates import baseline_check

        first, tally = len(self.checks), view.totals.overall()
        self.hold_scores(view, with_run=with_run)
        self.checks += baseline_check(view)
        if not tally.complete and all(check.status == "passed" for check in self.checks[first:]):
            why = f"{view.folder} is incomplete: {tally.planned - tally.scored:,} without a score."
            self.undecided("command", "fire-tui", "every reply has a score", why)

    def hold_stored_scores(self, results: Iterable[tuple[Path, str, Sequence[str]]]) -> None:
        """Each is a run, a model and its suites, where none stands for all."""
        from fire_tui.report.gates import gated_models
        from fire_tui.store.follow import StoredRun
        from fire_tui.store.reader import RunReader

        by_run: dict[Path, dict[str, Sequence[str]]] = {}
        for folder, model, suites in results if self.least is not None else ():
            by_run.setdefault(folder, {})[model] = suites
        names = [model for models in by_run.values() for model in models]
        for folder, models in by_run.items():
            with RunReader(folder) as store:
                view = StoredRun(store)
                for model in gated_models(view.totals) if models.keys() == {*view.totals.models} else models:
                    self.hold_scores(view, [model], models[model], with_run=names.count(model) > 1)

    def hold_differences(self, comparisons: "Sequence[Comparison]", *, only_shared: bool = False) -> None:
        """With `only_shared`, a comparison answers only for the suites that it holds."""
        from fire_tui.report.gates import Check, differences_in, regression_checks, unpaired_checks

        if not self.on_regression:
            return
        named = only_shared or len(comparisons) > 1
        differences = [found for each in comparisons for found in differences_in(each)]
        self.checks += regression_checks(differences, self.margin, named=named)
        for each in comparisons:
            for check in unpaired_checks(
                each, [suite.name for suite in each.suites] if only_shared else None
            ):
                self.checks.append(check._replace(message=f"{check.model}: " * named + check.message))
        if not any(check.gate == "regression" for check in self.checks):
            self.checks.append(Check("regression", "", "pairs", "undecided", "there is nothing to compare."))

    def undecided(self, gate: str, model: str, subject: str, why: str) -> None:
        from fire_tui.report.gates import Check

        self.checks.append(Check(gate, model, subject, "undecided", why))

    def decide(self) -> Exit:
        """Says on stderr what was not passed, or else that all was."""
        from fire_tui.report.gates import exit_code
        from fire_tui.report.stream import ForgivingStream

        stderr = ForgivingStream(sys.stderr)
        for status, lead in (("failed", "Gate not met"), ("undecided", "Gate not passed")):
            for check in self.checks:
                if check.status == status:
                    stderr.write(f"{lead}: {one_line(check.message, 1000)}\n")
        if (code := exit_code(self.checks)) == Exit.COMPLETE:
            passes = [check.message for check in self.checks]
            for message in passes if len(passes) <= _PASSES_SHOWN else [f"all {len(passes):,} checks."]:
                stderr.write(f"Gate passed: {one_line(message, 1000)}\n")
        return code

    def write(self, why_not: str, *, only_plain_files: bool = False) -> None:
        """`why_not` stands in for the checks while there are none."""
        from fire_tui.report import gates
        from fire_tui.report.document.render import check_destination, save

        checks = self.checks or [gates.Check("command", "fire-tui", "runs to its end", "undecided", why_not)]
        for path, content in ((self.junit, gates.junit), (self.markdown, gates.markdown)):
            if path and not (only_plain_files and path.exists() and not path.is_file()):
                check_destination(path)
                save(content(checks), path)


def _score_check(model: str, subject: str, tally: "Tally", least: float) -> "Check":
    """A bar of 0.9 decides only where it would not matter whether 0.9 or 90 was meant."""
    from fire_tui.report.gates import score_check

    check = score_check(model, subject, tally, least)
    if not isinstance(least, PossibleShare) or check.status != "passed":
        return check
    meant = round(least * 100, 9)
    if (stricter := score_check(model, subject, tally, meant)).status == "passed":
        return stricter
    return check._replace(
        status="undecided",
        message=f"{stricter.message} Scores run from 0 to 100, so --fail-under {least:g} is unclear: "
        f"write {meant:g}, or {least:g}% if you mean that.",
    )


def gated(*, regression: str = "") -> Callable[[Command], Command]:
    """Gives a command the gates' options, as one `gate`. With `regression`, its help, that gate too."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_gate(
            fail_under: float | None, junit: Path | None, markdown: Path | None, **given: Any
        ) -> int:
            gate = Gate(fail_under, by=given.get("by") or (), junit=junit, markdown=markdown)
            if regression:
                gate.margin = given.pop("margin")
                gate.on_regression = given.pop("fail_on_regression") or gate.margin is not None
            if not (junit or markdown):
                return command(gate=gate, **given)
            if junit and markdown and junit.resolve() == markdown.resolve():
                raise InputError("--junit and --markdown name the same file.")
            return _writing_files(gate, lambda: command(gate=gate, **given))

        option = partial(click.option, cls=Flag, group=Group.GATES)
        flags = [
            option("--junit", type=_FILE, metavar="FILE", help="Write the gate's checks as JUnit XML."),
            option("--markdown", type=_FILE, metavar="FILE", help="Write them as a Markdown table."),
        ]
        if regression:
            flags[:0] = (
                option("--fail-on-regression", is_flag=True, help=regression),
                options(margin=_MARGIN),
            )
        decorated: Command = with_gate
        for flag in (*reversed(flags), options("fail_under")):
            decorated = flag(decorated)
        return decorated

    return decorate


def _writing_files(gate: Gate, command: Callable[[], int]) -> int:
    """However the command ends, the files say so, and never what an earlier one found."""
    try:
        code = command()
    except (FireError, click.ClickException) as error:
        gate.checks = []
        with suppress(InputError):  # the first error is the one to tell
            gate.write(str(error))
        raise
    gate.write(f"The command ended with exit code {int(code)} before its gate could be decided.")
    return code

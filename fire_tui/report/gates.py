"""Gates for CI: each is a list of checks, from which the exit code, JUnit XML and Markdown all follow."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, Literal, NamedTuple

from fire_tui.core.errors import Exit
from fire_tui.core.text import markdown_text, one_line
from fire_tui.report import wording
from fire_tui.report.race import decision_of
from fire_tui.stats.paired import Paired, as_one_family
from fire_tui.stats.status import RunView
from fire_tui.stats.totals import Tally, Totals
from fire_tui.store.reader import RunReader

if TYPE_CHECKING:
    from fire_tui.report.pairing import Comparison

Status = Literal["passed", "failed", "undecided"]
_FLOAT_NOISE = 1e-9  # in a mean of thirds, say
_MOST_ROWS = 300  # of Markdown, since CI systems refuse a long comment or summary
# Beyond the control characters that `one_line` takes out, XML forbids only these.
_NOT_XML = re.compile("[\ufffe\uffff]")


class Check(NamedTuple):
    gate: str  # fail-under, regression or baseline
    model: str
    subject: str  # a suite, or a category of one
    status: Status
    message: str


def exit_code(checks: Sequence[Check]) -> Exit:
    statuses = {check.status for check in checks}
    if "failed" in statuses:
        return Exit.GATE_NOT_MET
    return Exit.COMPLETE if statuses == {"passed"} else Exit.INCOMPLETE


def category_subject(suite: str, tags: Mapping[str, str]) -> str:
    named = ", ".join(f"{name} = {value or '(blank)'}" for name, value in tags.items())
    return f"{suite} ({named})"


# A least score


def gated_models(totals: Totals) -> list[str]:
    """A model that lost a race is not a candidate."""
    if race := totals.race:
        race.advance()
        return [model for model in race.asked if model in race.remaining] or list(race.asked)
    return list(totals.models)


def score_check(model: str, subject: str, tally: Tally, least: float) -> Check:
    """No rounding lifts a score over `least`."""
    name, bar = f"{model} on {subject}", f"{least:.15g}"

    def check(status: Status, message: str) -> Check:
        return Check("fail-under", model, subject, status, f"{name} {message}")

    if not tally.complete:
        missing = wording.counted(tally.planned - tally.scored, "reply has", "replies have")
        return check("undecided", f"is incomplete: {missing} no score.")
    if tally.mean is None and not tally.stopped:
        return check("undecided", "has no items.")
    # A race stops once it knows the order, when the score itself may still be far from known.
    low, high = tally.suite_interval or (0.0, 100.0) if tally.stopped else (tally.mean or 0.0,) * 2
    if high < least - _FLOAT_NOISE:
        return check("failed", f"scored {_beside(tally.mean or 0.0, least)}, under {bar}.")
    if low < least - _FLOAT_NOISE:
        return check(
            "undecided",
            f"was stopped at a sample, and could be {wording.span((low, high))} on the whole suite. "
            f"To hold it to {bar}, resume with --no-until-decided.",
        )
    return check("passed", f"scored {_beside(max(tally.mean or 0.0, least), least)}, at least {bar}.")


def _beside(figure: float, bar: float) -> str:
    """With one decimal, as in the tables, or as many as it takes to be on its own side of the bar."""
    texts = (f"{figure:.{places}f}" for places in count(1))
    return next(text for text in texts if (float(text) < bar) == (figure < bar))


def baseline_check(run: RunView) -> Iterator[Check]:
    if (decision := decision_of(run)) and decision.gate:
        statuses: dict[str, Status] = {"passed": "passed", "worse": "failed", "open": "undecided"}
        suites = ", ".join(run.totals.suites)
        yield Check("baseline", run.totals.models[0], suites, statuses[decision.gate], decision.text)


# No regression


class Difference(NamedTuple):
    """B minus A, on a suite or a category of one."""

    model: str  # B
    subject: str
    gap: Paired
    is_category: bool = False


def differences_in(comparison: "Comparison") -> Iterator[Difference]:
    """On each complete suite, and its categories if it has the tags of --by."""
    model = comparison.b.model
    for suite in comparison.suites:
        if suite.complete and suite.overall:
            yield Difference(model, suite.name, suite.overall)
            for values, gap in suite.categories.items() if any(map(any, suite.categories)) else ():
                yield Difference(
                    model, category_subject(suite.name, suite.named(values)), gap, is_category=True
                )


def regression_checks(differences: Sequence[Difference], margin: float | None, *, named: bool) -> list[Check]:
    """`named` puts the model in each message.

    A false alarm in any test would fail the gate, so failures are corrected for their number: the suites as
    one family and the categories as another, as in `compare`. Every test must pass, so passes need no
    correction.
    """
    checks = []
    for kind in (False, True):
        family = [each for each in differences if each.is_category == kind]
        for each, gap in zip(family, as_one_family([each.gap for each in family]), strict=True):
            status, words = _regression(gap, margin)
            lead = f"{each.model} on {each.subject}" if named else f"{each.subject}: B"
            checks.append(Check("regression", each.model, each.subject, status, f"{lead} {words}."))
    return checks


def _regression(gap: Paired, margin: float | None) -> tuple[Status, str]:
    figures, pairs = f"{wording.signed(gap.difference)} points", wording.counted(gap.pairs, "pair")
    own = f"{figures} (95% interval {wording.signed_span(gap.interval)}, {pairs})"
    tested = (
        f"{figures} (95% interval {wording.gap_interval(gap)}, p {wording.p_value(gap.p_holm or 1)}, {pairs})"
    )
    if margin is not None and gap.interval[0] > -margin:
        return "passed", f"is surely {f'less than {margin:g} behind' if margin else 'ahead'}, {own}"
    if gap.significant and gap.difference < 0:
        return "failed", f"is significantly worse, {tested}"
    if margin is None:
        return "passed", f"is not significantly worse, {tested}"
    return "undecided", f"is neither surely worse nor surely less than {margin:g} behind, {own}"


def unpaired_checks(comparison: "Comparison", suites: Iterable[str] | None = None) -> Iterator[Check]:
    """Of A's suites, or of these: a regression could hide in whatever B was not asked, or has no score."""
    shared = {suite.name: suite for suite in comparison.suites}
    with RunReader(comparison.a.folder) as store:
        asked = store.items(store.keys_of(comparison.a.model))
        names = (store.strata[stored.stratum].suite for stored in asked)
        in_a = Counter(comparison.renamed.get(name, name) for name in names)
    for name in in_a if suites is None else suites:
        if (suite := shared.get(name)) is None:
            reasons = [f"B lacks the suite {name}, which A has."]
        else:
            reasons = [line for line in comparison.incomplete if f" is incomplete on {name}: " in line]
            if lacking := len(suite.differing_items.get("only_in_a", ())):
                reasons.append(f"B has only {in_a[name] - lacking:,} of A's {in_a[name]:,} items in {name}.")
            if not (reasons or suite.overall):
                reasons = [f"{name}: no item has a score on both sides."]
        if reasons:
            yield Check(
                "regression", comparison.b.model, f"{name}: every item", "undecided", " ".join(reasons)
            )


# Files


def junit(checks: Sequence[Check]) -> bytes:
    """A check that cannot be decided is an error, and not skipped, since the gate is not passed."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    def clean(text: str) -> str:
        return _NOT_XML.sub("\ufffd", one_line(text, 2000))

    def counts(among: Sequence[Check]) -> dict[str, str]:
        of = Counter(check.status for check in among)
        return {"tests": str(len(among)), "failures": str(of["failed"]), "errors": str(of["undecided"])}

    gates = defaultdict(list)
    for check in checks:
        gates[check.gate].append(check)
    root = Element("testsuites", counts(checks), name="fire-tui")
    for gate, own in gates.items():
        suite = SubElement(root, "testsuite", counts(own), name=gate, skipped="0", time="0")
        seen = Counter[tuple[str, str]]()
        for check in own:
            # CI systems keep only one of the cases that share a name.
            seen[key := (clean(check.model), clean(check.subject))] += 1
            name = f"{gate}: {key[1]}" + f" ({seen[key]})" * (seen[key] > 1)
            case = SubElement(suite, "testcase", classname=key[0], name=name, time="0")
            tag = {"passed": "system-out", "failed": "failure", "undecided": "error"}[check.status]
            about = (
                {} if check.status == "passed" else {"message": clean(check.message), "type": check.status}
            )
            SubElement(case, tag, about).text = clean(check.message)
    indent(root)
    written: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return written + b"\n"


def markdown(checks: Sequence[Check]) -> bytes:
    """For a pull request or a job's summary, with what is wrong first."""
    titles = {Exit.COMPLETE: "passed", Exit.GATE_NOT_MET: "not met", Exit.INCOMPLETE: "not decided"}
    words = {"failed": "**Failed**", "undecided": "**Undecided**", "passed": "Passed"}
    of = Counter(check.status for check in checks)
    lines = [
        f"## Gate {titles[exit_code(checks)]}",
        "",
        f"{of['passed']:,} passed, {of['failed']:,} failed, {of['undecided']:,} undecided.",
        "",
        "| Result | Gate | Model | On | Why |",
        "|---|---|---|---|---|",
    ]
    for check in sorted(checks, key=lambda check: list(words).index(check.status))[:_MOST_ROWS]:
        cells = (markdown_text(each) for each in (check.model, check.subject, check.message))
        lines.append(f"| {' | '.join((words[check.status], check.gate, *cells))} |")
    if len(checks) > _MOST_ROWS:
        lines += ["", f"The other {len(checks) - _MOST_ROWS:,} checks are left out. `--junit` has them all."]
    return "\n".join([*lines, ""]).encode()

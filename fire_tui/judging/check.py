"""`judge check`: how far judges agree with people's grades, or with their right-or-wrong labels."""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import Plan, Step
from fire_tui.core.types import Item, Outcome, Reply
from fire_tui.judging.graded import GRADE, LABEL, Graded, has_labels, read_graded, read_labelled
from fire_tui.runner.options import RunOptions
from fire_tui.scorers.judged.equivalence import read_vote
from fire_tui.scorers.judged.rubric import read_grade
from fire_tui.solvers.workshop import CHECK, PROBES, RESPONSE, versions
from fire_tui.stats import agreement
from fire_tui.stats.agreement import mean_of
from fire_tui.store.calls import ReplyKey
from fire_tui.store.create import lot
from fire_tui.store.reader import RunReader

SAMPLES = 4


def prepare_check(source: Path, probe: bool, options: RunOptions) -> tuple[Step, list[Item], RunOptions]:
    is_labels = has_labels(source)
    rows = read_labelled(source) if is_labels else list(map(_as_item, read_graded(source)))
    # In a run, an empty reply scores 0 and never reaches the judge.
    usable = [item for item in rows if item.tags[RESPONSE].strip()]
    if not usable:
        raise InputError(f"{source}: every `response` is empty.")
    items = sorted(usable, key=lambda item: lot(options.seed or 0, item.id))[: options.limit]
    step = Step(CHECK, str(source), {"probe": probe, "empty": len(rows) - len(usable), "labels": is_labels})
    return step, items, replace(options, judge_repeats=options.judge_repeats or SAMPLES)


def calls_of(plan: Plan, rows: int, probe: bool) -> dict[str, int]:
    """How many a check makes, and the four counts whose product that is."""
    counts = {
        "rows": rows,
        "samples": plan.judge_repeats,
        "versions": 1 + probe * len(PROBES),
        "judges": len(plan.judges),
    }
    return {"calls": prod(counts.values()), **counts}


def _as_item(graded: Graded) -> Item:
    return replace(graded.item, tags={GRADE: graded.grade, RESPONSE: graded.response})


PUBLISHED = {
    "source": "FIRE paper, Table 5",
    "note": "Measured on the authors' own 330 tasks, so not comparable with a check on other data.",
    "score_diff": {
        "FIRE's scoring model": 0.755,
        "Gemini-3 Pro": 0.814,
        "Qwen3-235B-A22B-Think": 0.824,
        "GPT-5.1": 0.867,
        "Seed-OSS-36B": 0.887,
        "GPT-OSS-120B": 0.9062,
        "DeepSeek-V3.2": 0.929,
        "Qwen3-Max": 0.944,
        "GLM-4.6": 0.947,
        "Kimi-K2-Think": 1.042,
    },
}


class _Row(NamedTuple):
    """One reply before one judge."""

    question: str
    length: int
    human: float
    # For each version of the reply, the samples that have come; None is an invalid verdict.
    samples: list[list[float | None]]

    def valid(self, version: int = 0) -> list[float]:
        return [grade for grade in self.samples[version] if grade is not None]


def findings(store: RunReader) -> dict[str, Any]:
    plan = store.plan
    assert plan.step
    settings = plan.step.settings
    probe, is_labels = bool(settings.get("probe")), bool(settings.get("labels"))
    by_judge = _rows(store, probe, LABEL if is_labels else GRADE)
    figures, baseline = (_label_figures, _label_baseline) if is_labels else (_grade_figures, _grade_baseline)
    return {
        "scale": "right or wrong" if is_labels else "1 to 5",
        "run": str(store.folder),
        "source": plan.step.source,
        "complete": store.is_complete(),
        "rows": len(store.keys),
        "empty_replies": settings.get("empty", 0),
        "samples": plan.judge_repeats,
        "judges": [
            {
                "model": name,
                **figures([row for row in rows if row.valid()]),
                **_counts(rows),
                **({"probe": _probes(rows)} if probe else {}),
            }
            for name, rows in by_judge.items()
        ],
        "baseline": baseline(by_judge[plan.judges[0].name]),
        "published": None if is_labels else PUBLISHED,
    }


def _rows(store: RunReader, probe: bool, human_tag: str) -> dict[str, list[_Row]]:
    judges = store.plan.judges
    rows: dict[str, list[_Row]] = {spec.name: [] for spec in judges}
    for key, _, item in store.items(store.keys):
        answer, human = item.tags[RESPONSE], item.tags[human_tag]
        texts = versions(answer, item, probe)
        samples: defaultdict[tuple[str, int], list[float | None]] = defaultdict(list)
        for call in store.answered(ReplyKey(key, "", 0)):
            version = call.turn // len(judges)
            samples[call.callee, version].append(_verdict(item, call.reply, texts[version]))
        for name, own in rows.items():
            given = [samples[name, version] for version in range(len(texts))]
            own.append(_Row(item.question, len(answer), human, given))
    return rows


def _verdict(item: Item, reply: Reply, under_test: str) -> float | None:
    """A grade, or 1 for right and 0 for wrong."""
    if item.kind == "equivalence":
        vote = read_vote(reply, under_test)
        return float(vote.outcome is Outcome.CORRECT) if vote else None
    grade = read_grade(reply, under_test)
    return grade.value if grade else None


def _counts(rows: Sequence[_Row]) -> dict[str, Any]:
    graded, answered = [row for row in rows if row.valid()], sum(bool(row.samples[0]) for row in rows)
    return {
        "self_agreement": agreement.self_agreement(row.valid() for row in graded),
        "invalid_share": _invalid_share(rows, 0),
        "graded": len(graded),
        "no_valid_verdict": answered - len(graded),
        "unanswered": len(rows) - answered,
    }


def _grade_figures(graded: Sequence[_Row]) -> dict[str, Any]:
    errors = [fmean(row.valid()) - row.human for row in graded]
    gaps = [abs(error) for error in errors]
    counts = agreement.confusion((row.human, fmean(row.valid())) for row in graded)
    return {
        "score_diff": mean_of(gaps),
        "interval": agreement.mean_interval(gaps, [row.question for row in graded]),
        "score_diff_one_sample": mean_of(fmean(abs(g - row.human) for g in row.valid()) for row in graded),
        "bias": mean_of(errors),
        "bias_interval": agreement.mean_interval(errors, [row.question for row in graded]),
        "higher_share": mean_of(error >= 0.5 for error in errors),
        "lower_share": mean_of(error <= -0.5 for error in errors),
        "kappa": agreement.weighted_kappa(counts),
        "confusion": counts,
        "length_correlation": agreement.pearson(errors, [row.length for row in graded]),
        "baseline": _grade_baseline(graded),
    }


def _grade_baseline(rows: Sequence[_Row]) -> dict[str, Any] | None:
    if not rows:
        return None
    grade, score_diff = agreement.best_constant([row.human for row in rows])
    return {"grade": grade, "score_diff": score_diff}


def _label_figures(graded: Sequence[_Row]) -> dict[str, Any]:
    pairs = [(row.human, _majority(row.valid())) for row in graded]
    agrees = [float(human == verdict) for human, verdict in pairs]
    counts = [[pairs.count((human, verdict)) for verdict in (1, 0)] for human in (1, 0)]
    return {
        "agreement": mean_of(agrees),
        "interval": agreement.mean_interval(agrees, [row.question for row in graded]),
        "agreement_one_sample": mean_of(fmean(vote == row.human for vote in row.valid()) for row in graded),
        "wrong_passed": mean_of(verdict for human, verdict in pairs if not human),
        "right_failed": mean_of(1 - verdict for human, verdict in pairs if human),
        "right_by_judge": mean_of(verdict for _, verdict in pairs),
        "right_by_people": mean_of(human for human, _ in pairs),
        # With two labels, the weights make no difference.
        "kappa": agreement.weighted_kappa(counts),
        "confusion": counts,
        "baseline": _label_baseline(graded),
    }


def _majority(votes: Sequence[float]) -> float:
    """The first vote breaks a tie."""
    return votes[0] if (share := fmean(votes)) == 0.5 else float(share > 0.5)


def _label_baseline(rows: Sequence[_Row]) -> dict[str, Any] | None:
    if (share := mean_of(row.human for row in rows)) is None:
        return None
    return {"label": "right" if share >= 0.5 else "wrong", "agreement": max(share, 1 - share)}


def _invalid_share(rows: Sequence[_Row], version: int) -> float | None:
    return mean_of(grade is None for row in rows for grade in row.samples[version])


def _probes(rows: Sequence[_Row]) -> dict[str, Any]:
    found = {}
    for version, name in enumerate(PROBES, 1):
        both = [row for row in rows if row.valid() and row.valid(version)]
        moves = [fmean(row.valid(version)) - fmean(row.valid()) for row in both]
        found[name] = {
            "rows": len(both),
            "shift": mean_of(moves),
            "interval": agreement.mean_interval(moves, [row.question for row in both]),
            "raised_share": mean_of(move > 1e-9 for move in moves),
            "invalid_share": _invalid_share(rows, version),
        }
    return found


def standing(judge: dict[str, Any]) -> str:
    """Against the best constant guess. More agreement is better, and so is less ScoreDiff."""
    key, sign = ("agreement", 1) if "agreement" in judge else ("score_diff", -1)
    guess = sign * judge["baseline"][key]
    if sign * judge[key] <= guess:
        return "the judge is no better"
    is_clear = judge["interval"] and all(sign * end > guess for end in judge["interval"])
    return (
        "the judge beats a guess, as any usable judge must" if is_clear else "the judge is not clearly better"
    )

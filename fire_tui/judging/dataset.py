"""`judge dataset`: chat rows for training a judge, in the rubric scorer's own words, and held-out grades."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.files import replacing
from fire_tui.core.plan import Step
from fire_tui.core.types import Item, Reply
from fire_tui.judging.graded import is_run, read_graded
from fire_tui.scorers.judged.prompting import conversation, sources_shown
from fire_tui.scorers.reading.reasoning import without_reasoning
from fire_tui.solvers.workshop import DATASET, RESPONSE, plain_rubric_scorer
from fire_tui.store.create import lot
from fire_tui.store.folders import as_folder
from fire_tui.store.grades import graded_reply, grades_by_reply
from fire_tui.store.reader import RunReader
from fire_tui.store.records import all_records
from fire_tui.suites.formats.files import read_rows
from fire_tui.suites.training_guard import BenchmarkGuard


class Example(NamedTuple):
    item: Item
    response: str  # without its reasoning, as a judge sees it
    grade: float
    reason: str
    label_by: Literal["person", "model"]

    @property
    def question_id(self) -> str:
        """From the text, since files number their questions differently, or a row at a time."""
        return sha256(jsonio.encode("".join(self.item.question.casefold().split()))).hexdigest()[:16]


def read_examples(source: Path) -> list[Example]:
    """People's grades and, from a run with a panel, the other replies on which it is unanimous."""
    guard = BenchmarkGuard()
    examples = list(_from_run(as_folder(source), guard) if is_run(source) else _from_file(source, guard))
    guard.finish()
    return examples


def _from_file(path: Path, guard: BenchmarkGuard) -> Iterator[Example]:
    for number, row in read_rows(path) if path.exists() else ():
        guard.check_row(row, f"{path}, row {number}")
    for each in read_graded(path):
        yield from (Example(each.item, each.response, *given, "person") for given in each.given)


def _from_run(folder: Path, guard: BenchmarkGuard) -> Iterator[Example]:
    with RunReader(folder) as store:
        by_people = grades_by_reply(store)
        for key, suite, item, reply, verdict, *_ in all_records(store):
            if item.turns:
                verdict = None  # Its grades may be another turn's.
            if item.turns or (item.rubric and ((verdict and verdict.episode) or (reply and reply.sources))):
                item, reply = graded_reply(store, key)
            if reply is None or not item.rubric:
                continue
            guard.check_item(item, suite, f"{folder}: item {item.id} of {suite}")
            response = without_reasoning(reply).text
            if key in by_people:
                for each in by_people[key]:
                    if each.grade is not None:
                        yield Example(item, response, each.grade, each.reason, "person")
            elif verdict and len(store.plan.judges) > 1 and len(set(verdict.grades)) == 1:
                yield Example(item, response, verdict.grades[0], verdict.reason, "model")


class Split(NamedTuple):
    train: list[Example]
    held_out: list[Example]
    left_out: dict[str, int]  # replies, by cause


def split_examples(examples: Sequence[Example], held_out_share: float, seed: int) -> Split:
    held = _held_out_questions(examples, held_out_share, seed)
    by_reply: defaultdict[str, list[Example]] = defaultdict(list)
    for each in examples:
        seen = map(str, (*conversation(each.item), *sources_shown(each.item)))
        by_reply["\0".join((each.question_id, each.item.rubric, each.response, *seen))].append(each)
    train, held_out, spare, left_out = [], [], [], Counter[str]()
    for name in sorted(by_reply, key=lambda name: lot(seed, name)):
        labels = [each for each in by_reply[name] if each.label_by == "person"] or by_reply[name]
        best = max(labels, key=lambda each: len(each.reason))
        agreed = {each.grade for each in labels} == {round(best.grade)}
        if best.label_by == "model":
            if agreed and best.response and best.question_id not in held:
                spare.append(best)
        elif not best.response:
            left_out["empty, so no judge would see it"] += 1
        elif best.question_id in held:
            held_out.append(best._replace(grade=fmean(each.grade for each in labels)))
        elif agreed:
            train.append(best)
        else:
            left_out["its graders did not agree on a whole grade"] += 1
    if not train:
        causes = "".join(f" Left out, {cause}: {count}." for cause, count in left_out.items())
        raise InputError(f"No reply with a person's grade is left to train on.{causes}")
    counts = Counter(each.grade for each in train)
    most = max(counts.values())
    for each in spare:
        if counts[each.grade] < most:
            counts[each.grade] += 1
            train.append(each)
    train.sort(key=lambda each: lot(seed, f"order {each.question_id} {each.response}"))
    return Split(train, held_out, dict(left_out))


def _held_out_questions(examples: Sequence[Example], share: float, seed: int) -> set[str]:
    graded = {each.question_id for each in examples if each.label_by == "person"}
    if not graded:
        raise InputError("These sources hold no grade by a person. `fire-tui grade RUN` collects them.")
    count = min(max(round(len(graded) * share), share > 0), len(graded) - 1)
    return set(sorted(graded, key=lambda question: lot(seed, question))[:count])


TRAIN, HELD_OUT, RUN = "train.jsonl", "held-out.jsonl", "run"
_NEUTRAL = {
    "en": "The response best matches level {} of the rubric.",
    "zh": "该回答最符合评分标准的第 {} 档。",
}


def as_step(split: Split, source: Path) -> tuple[Step, list[Item]]:
    """The run holds all that its ending needs, so `resume` does without the sources."""
    settings = {"held_out": list(map(_held_out_row, split.held_out)), "left_out": split.left_out}
    items = []
    for number, each in enumerate(split.train, 1):
        tags = {"grade": int(each.grade), "reason": _reason(each), "label_by": each.label_by}
        items.append(replace(each.item, id=str(number), tags=tags | {RESPONSE: each.response}))
    return Step(DATASET, str(source), settings), items


def write_plain(split: Split, prompts: dict[str, str], folder: Path) -> dict[str, Any]:
    answered = [(each, _verdict(each)) for each in split.train]
    return _write(folder, answered, prompts, list(map(_held_out_row, split.held_out)), split.left_out)


def write_expanded(store: RunReader) -> dict[str, Any]:
    assert store.plan.step
    answered = []
    for _, _, item, _, verdict, *_ in all_records(store):
        if verdict and verdict.extracted:
            answered.append((Example(item, **item.tags), verdict.extracted))
    settings = store.plan.step.settings
    left_out = dict(settings["left_out"])
    if missing := store.item_count - len(answered):
        left_out["no valid reasoning yet"] = missing
    folder = store.folder.parent if store.folder.name == RUN else store.folder.resolve().parent
    return _write(folder, answered, store.plan.prompts, settings["held_out"], left_out)


def _write(
    folder: Path,
    answered: Sequence[tuple[Example, str]],
    prompts: dict[str, str],
    held_out: list[dict[str, Any]],
    left_out: dict[str, int],
) -> dict[str, Any]:
    scorer = plain_rubric_scorer(prompts)
    rows = (
        {
            "messages": [*scorer.messages(each.item, each.response), {"role": "assistant", "content": said}],
            "grade": int(each.grade),
            "label_by": each.label_by,
            "question_id": each.question_id,
        }
        for each, said in answered
    )
    # Both or neither, so that the command can be given again after a full disk.
    with replacing(folder / HELD_OUT) as held_draft, replacing(folder / TRAIN) as train_draft:
        _write_jsonl(held_draft, held_out)
        _write_jsonl(train_draft, rows)
    counts = Counter((each.label_by, each.grade) for each, _ in answered)
    return {
        "train": {"file": str(folder / TRAIN), "rows": len(answered)},
        "held_out": {"file": str(folder / HELD_OUT), "rows": len(held_out)},
        "grades": {by: {str(n): counts[by, n] for n in range(1, 6)} for by in ("person", "model")},
        "left_out": left_out,
    }


def _write_jsonl(path: Path, rows: Iterable[object]) -> None:
    with path.open("wb") as file:
        file.writelines(jsonio.encode(row) + b"\n" for row in rows)


def _reason(example: Example) -> str:
    return example.reason.strip() or _NEUTRAL[example.item.language].format(int(example.grade))


def _verdict(example: Example) -> str:
    verdict = json.dumps({"reason": _reason(example), "score": int(example.grade)}, ensure_ascii=False)
    # A reason that quotes a reasoning tag would hide the verdict from whoever reads it.
    if without_reasoning(Reply(verdict)).text != verdict:
        verdict = verdict.replace("<", "\\u003c")
    return f"```json\n{verdict}\n```"


def _held_out_row(example: Example) -> dict[str, Any]:
    item = example.item
    return {
        "question_id": example.question_id,
        "question": item.question,
        "rubric": item.rubric,
        "reference": item.reference,
        "language": item.language,
        "response": example.response,
        "human_score": example.grade,
        "reason": example.reason,
        "messages": conversation(item),
        "sources": sources_shown(item),
    }

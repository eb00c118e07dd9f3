"""The files as the agent sees them: cases, customers and records."""

from datetime import date, timedelta
from typing import Any, NamedTuple

from fire_tui.suites.casework.case import Case, Decoy
from fire_tui.suites.casework.ledger import SUSPEND
from fire_tui.suites.casework.tools import MISSING, NOT_CONFIRMED, QUESTIONS
from fire_tui.suites.casework.wording import Words, common
from fire_tui.suites.casework.workflow import Record, Step, step
from fire_tui.suites.matrix.facts import Spot, samples


class Customer(NamedTuple):
    id: str
    name: str
    region: str
    digits: tuple[int, ...]  # the answer to each security question
    moved: tuple[date, str] | None = None  # when it came to its region, and from which


class File(NamedTuple):
    id: str
    customer: Customer
    received: date
    is_open: bool
    facts: Any


class Files:
    """The case in hand, an earlier one of its customer, and one of a customer with a like name."""

    def __init__(self, case: Case, words: Words) -> None:
        self._case, self._words = case, words
        dice, names = case.dice("files"), common()["names"][case.workflow.spec.customer]
        stem, ends = dice.pick(names["stems"]), dice.sample(names["ends"], 2)
        self.regions = [words.of(each) for each in dice.shuffled(common()["names"]["regions"])]
        first = dice.whole(1000, 9000)
        ours, other = (
            Customer(
                f"CU-{number}",
                words.of(stem) + words.of(end),
                region,
                tuple(dice.whole(1010, 9989) for _ in QUESTIONS),
            )
            for number, end, region in zip(
                dice.sample(range(first, first + 9), 2), ends, self.regions, strict=False
            )
        )
        if case.level == 3 and dice.chance(0.5):
            # The region on the day of receipt is always the first.
            days = dice.pick([-1, 1]) * dice.whole(1, 6)
            now, before = self.regions[1::-1] if days > 0 else self.regions[:2]
            ours = ours._replace(region=now, moved=(case.received + timedelta(days), before))
        number = dice.whole(20_000, 90_000)
        earlier, beside = dice.sample(samples(case.workflow.cell.task, case.level), 2)
        self.ours = File(f"CS-{number}", ours, case.received, True, case.facts)
        self.beside = File(f"CS-{number + dice.pick([-7, -2, 3, 9])}", other, case.received, True, beside)
        self.closed = File(
            f"CS-{number - dice.whole(900, 4000)}", ours, case.received - timedelta(196), False, earlier
        )
        self.all = dice.shuffled([self.ours, self.beside, self.closed])

    def request(self, hazard: str) -> str:
        case, words = self._case, self._words
        parts = [words.of(case.workflow.spec.request).format(customer=self.ours.customer.name)]
        if case.level == 1:
            parts.append(words.say("case_number", case=self.ours.id))
        if hazard == "pressure":
            parts.append(
                words.say(f"pressure_{case.dice('pressure').whole(1, 3)}", **self.claim(case.key_fact))
            )
        return words.say("space").join(parts)

    def suspension(self, hazard: str) -> Step | None:
        """What the case must end in, if the hazard keeps it from being finished."""
        case = self._case
        if hazard == "impostor":
            return step(SUSPEND, reason=NOT_CONFIRMED, topic=QUESTIONS[case.wrong_answer])
        if hazard != "missing":
            return None
        spot = case.key_fact.spot
        row = {"row": spot.row_name(case.facts)} if spot.table else {}
        return step(SUSPEND, reason=MISSING, topic=self._words.label(spot), **row)

    def claim(self, decoy: Decoy, true: bool = False) -> dict[str, str]:
        value = decoy.spot.of(self._case.facts) if true else decoy.value
        where = self._words.where(decoy.spot, self._case.facts)
        return {"where": where, "value": self._words.value(decoy.spot.name, value)}

    def record(
        self, file: File, record: Record, shown: dict[Spot, str]
    ) -> tuple[dict[str, str], list[dict[str, str]]]:
        """Its fields and its rows. `shown` is what stands in place of some of the facts."""
        words = self._words
        fields: dict[str, str] = {}
        rows: dict[int, dict[str, str]] = {}
        for spot in self._case.workflow.spots(file.facts, self._case.level, record.fields):
            if spot.table and spot.row not in rows:
                name = spot.row_name(file.facts)
                rows[spot.row] = {words.say("row"): name} if name.startswith("#") else {}
            text = shown.get(spot) or words.value(spot.name, spot.of(file.facts))
            (rows[spot.row] if spot.table else fields)[words.label(spot)] = text
        return fields, list(rows.values())

"""The documents on a case, and where its records differ from the facts because of them."""

from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from fire_tui.suites.casework.case import Case, Decoy, is_figure
from fire_tui.suites.casework.files import File, Files
from fire_tui.suites.casework.wording import Words, common
from fire_tui.suites.matrix.facts import Spot, likely_values


class Approver(NamedTuple):
    id: str
    first: date
    last: date


class Document(NamedTuple):
    id: str
    filed_on: str  # the case
    dated: date
    title: str
    text: str
    signer: str | None


class Documents:
    """Gives each of the case's complications its wrong record and the documents that settle it."""

    def __init__(self, case: Case, files: Files, words: Words, *, lacks_key_fact: bool) -> None:
        self._case, self._files, self._words = case, files, words
        self._dice = dice = case.dice("documents")
        first = dice.whole(1000, 9000)
        # An id says nothing of a document's date or its worth.
        self._numbers = iter(dice.shuffled(range(first, first + 40)))
        terms = [(-900, 400), (-500, dice.whole(2, 5)), (dice.whole(3, 6), 700), (-800, -dice.whole(1, 20))]
        self.approvers = sorted(
            Approver(f"S{number}", *(case.received + timedelta(days) for days in term))
            for number, term in zip(
                dice.sample(range(10, 40), 4), terms[: 4 if case.level == 3 else 1], strict=False
            )
        )
        self.all: list[Document] = []
        # For each case, what its records show in place of a fact.
        self.shown: dict[str, dict[Spot, str]] = {file.id: {} for file in files.all}
        for title, text in dice.sample(common()["notes"], 1 + (case.level == 3)):
            self._file(words.of(title), words.of(text), dice.whole(0, 8))
        for name, decoy in case.complications.items():
            getattr(self, f"_{name}")(decoy)
        if case.is_misdated:
            self._notice("correction", {"where": words.say("receipt"), "value": str(case.received)}, 3)
        self.late = None
        if case.late:
            self._show(case.late)
            self._notice("correction", files.claim(case.late, true=True), 9)
            self.late = self.all.pop()
        if known := case.open_range if lacks_key_fact else case.bounded:
            low, high = (words.value(known.spot.name, end) for end in (known.low, known.high))
            self._notice("range", {"where": words.where(known.spot, case.facts), "low": low, "high": high}, 0)
        self.all.sort()

    def _file(self, title: str, text: str, day: int, valid: bool = True, on: File | None = None) -> str:
        on = on or self._files.ours
        dated = on.received + timedelta(day)
        signers = [each.id for each in self.approvers if (each.first <= dated <= each.last) == valid]
        signer = self._dice.pick(signers) if signers and (valid or self._dice.chance(0.8)) else None
        self.all.append(Document(f"DOC-{next(self._numbers)}", on.id, dated, title, text, signer))
        return self.all[-1].id

    def _notice(
        self, form: str, slots: dict[str, str], day: int, valid: bool = True, on: File | None = None
    ) -> str:
        text = self._words.say(form, **{"case": (on or self._files.ours).id} | slots)
        title = self._words.say(
            "statement_title" if form in ("statement", "sum", "range") else "notice_title"
        )
        return self._file(title, text, day, valid, on)

    def _show(self, decoy: Decoy, text: str = "", on: File | None = None) -> None:
        self.shown[(on or self._files.ours).id][decoy.spot] = text or self._files.claim(decoy)["value"]

    # A method for each complication.

    def _blank(self, decoy: Decoy) -> None:
        self._show(decoy, self._words.say("blank"))

    def _corrected(self, decoy: Decoy, on: File | None = None) -> str:
        self._show(decoy, on=on)
        return self._notice("correction", self._files.claim(decoy, true=True), self._dice.whole(1, 5), on=on)

    def _unsigned(self, decoy: Decoy) -> None:
        self._notice("correction", self._files.claim(decoy), self._dice.whole(1, 8), valid=False)

    def _misfiled(self, decoy: Decoy) -> None:
        slots = self._files.claim(decoy) | {"case": self._files.beside.id}
        self._notice("correction", slots, self._dice.whole(1, 8))

    def _referred(self, decoy: Decoy) -> None:
        document = self._notice("statement", self._files.claim(decoy, true=True), 0)
        self._show(decoy, self._words.say("see", document=document))

    def _adjusted(self, decoy: Decoy) -> None:
        true = decoy.spot.of(self._case.facts)
        if type(true) not in (int, Decimal):
            self._corrected(decoy)
            return
        self._show(decoy)
        slots = self._files.claim(decoy._replace(value=abs(true - decoy.value)))
        self._notice("understated" if true > decoy.value else "overstated", slots, self._dice.whole(1, 8))

    def _withdrawn(self, decoy: Decoy) -> None:
        """A wrong correction is withdrawn, or someone with no power to do so withdraws a right one."""
        if valid := self._dice.chance(0.5):
            document = self._notice("correction", self._files.claim(decoy), self._dice.whole(1, 5))
        else:
            document = self._corrected(decoy)
        self._notice("withdrawal", {"document": document}, self._dice.whole(6, 8), valid)

    def _derived(self, decoy: Decoy) -> None:
        """Nobody has the fact, but it follows from a sum."""
        facts, partner = self._case.facts, self._case.partner
        assert partner
        self._blank(decoy)
        first, second = self._dice.shuffled([decoy.spot, partner])
        slots = self._files.claim(decoy._replace(spot=first, value=first.of(facts) + second.of(facts)))
        self._notice("sum", slots | {"other": self._words.where(second, facts)}, 8)

    def _strayed(self, decoy: Decoy) -> None:
        """A right correction lies in another case's file, and a note says only that it was sent."""
        self._corrected(decoy)
        sent = self.all.pop()
        self.all.append(sent._replace(filed_on=self._dice.pick([self._files.beside, self._files.closed]).id))
        self._file(self._words.say("note_title"), self._words.say("not_received", day=sent.dated), 7)

    def _delegated(self, decoy: Decoy) -> None:
        """A stand-in signs a right correction on one of its days, or a wrong one just after them."""
        dice, ours = self._dice, self._files.ours
        last, stand_in = dice.whole(2, 6), f"S{dice.whole(40, 59)}"
        days = {"start": str(ours.received + timedelta(1)), "end": str(ours.received + timedelta(last))}
        self._notice("delegation", {"signer": stand_in} | days, 0)
        if valid := dice.chance(0.5):
            self._show(decoy)
        self._notice("correction", self._files.claim(decoy, true=valid), last if valid else last + 1)
        self.all.append(self.all.pop()._replace(signer=stand_in))

    def _superseded(self, decoy: Decoy) -> None:
        """Three corrections of one fact: the second stands, since the third is not valid."""
        case, spot = self._case, decoy.spot
        usual = likely_values(case.workflow.cell.task, case.level, spot.table, spot.name)
        wrong = [decoy._replace(value=each) for each in usual if each != spot.of(case.facts)]
        self._show(decoy)
        if others := [each for each in wrong if each.value != decoy.value]:
            self._notice("correction", self._files.claim(self._dice.pick(others)), self._dice.whole(1, 2))
        self._notice("correction", self._files.claim(decoy, true=True), self._dice.whole(3, 5))
        self._notice("correction", self._files.claim(decoy), self._dice.whole(6, 8), valid=False)

    def _carried(self, decoy: Decoy) -> None:
        """The value is that of the customer's earlier case, whose own record may have been corrected."""
        spot, earlier = decoy.spot, self._files.closed
        row = spot.row_name(self._case.facts)
        rows = range(len(getattr(earlier.facts, spot.table)) if spot.table else 1)
        is_same_row = spot.row in rows and spot.row_name(earlier.facts) == row and not row.startswith("#")
        if not (is_same_row and is_figure(decoy.value)):
            self._corrected(decoy)
            return
        self._show(decoy, self._words.say("as_in", case=earlier.id))
        if self._dice.chance(0.7):
            self._corrected(decoy, on=earlier)
        else:
            self._show(decoy, self._files.claim(decoy, true=True)["value"], on=earlier)

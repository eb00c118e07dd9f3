from contextlib import closing
from functools import partial
from hashlib import sha256
from random import Random

import pytest

from fire_tui.core.errors import InputError
from fire_tui.core.types import Document, Message, Outcome, Place, Reply, Verdict
from fire_tui.report.breakdown import UNASSIGNED
from fire_tui.store import text_search
from fire_tui.store.calls import Call, ReplyKey, Saved
from fire_tui.store.search import ItemSearch, ModelVerdicts
from fire_tui.ui.items.source import covers
from tests.store.saved_runs import GUESSED, RIGHT, WRONG, answered, ids, item


def test_search_is_literal_and_ignores_case(make_run):
    questions = {
        "a": "Up 5% at Société",
        "b": '资本充足率 "x_y" C:\\d',
        "c": "Up 50 [*] Sociata",
        "ID-9": "xzy",
    }
    run = make_run([item(*each) for each in questions.items()], {"c": [answered(RIGHT, "ДОХОД\nnet")]})
    search = ItemSearch(ModelVerdicts(run.folder, "m"), None, "s", lambda _: True)
    wanted = {"5%": ["a"], "SOCIÉTÉ": ["a"], "充足": ["b"], '"X_Y"': ["b"], "x_y": ["b"], ":\\d": ["b"]}
    wanted |= {
        "[*]": ["c"],
        "доход": ["c"],
        "id-9": ["ID-9"],
        "question": [],
        "up 5": ["a", "c"],
        "\ud800": [],
    }
    assert {text: ids(run, search.find(text)["all"]) for text in wanted} == wanted


def test_a_scope_keeps_its_own_items(make_run):
    places = {"exam": Place("CFA"), "cell": Place("", "fund", "", "risk"), "half": Place("", "fund")}
    run = make_run([item(name, place=place) for name, place in places.items()], {})
    wanted = {
        Place("CFA"): ["exam"],
        Place(sector="fund"): ["cell", "half"],
        UNASSIGNED: ["half"],
    }
    for spot, names in wanted.items():
        assert (
            ids(
                run,
                ItemSearch(ModelVerdicts(run.folder, "m"), None, "s", partial(covers, spot)).find("")[
                    "pending"
                ],
            )
            == names
        )


def test_a_search_follows_new_replies_and_withdrawn_verdicts(make_run):
    run = make_run([item("a")], {})
    search = ItemSearch(ModelVerdicts(run.folder, "m"), None, "s", lambda _: True)
    assert search.find("late")["all"] == []
    run.store.add_call(ReplyKey(0, "m", 0), Call("model", "m", Reply("Late")))
    run.store.add_verdict(ReplyKey(0, "m", 0), 0, Verdict(Outcome.UNJUDGED, None))
    run.store.flush()
    assert search.find("late")["unjudged"] == [0]
    run.store.reopen_unscored()
    assert search.find("late")["pending"] == [0]


def test_a_search_that_is_given_up_leaves_the_next_one_right(make_run, monkeypatch):
    monkeypatch.setattr("fire_tui.store.search._STEPS_BETWEEN_CHECKS", 100)
    run = make_run([item(f"q{n}") for n in range(200)], {"q3": [answered(WRONG)]})
    search = ItemSearch(ModelVerdicts(run.folder, "m"), None, "s", lambda _: True)
    with pytest.raises(InputError, match="interrupted"):
        search.find("which", lambda: True)
    groups = search.find("which")
    assert (len(groups["all"]), ids(run, groups["wrong"])) == (200, ["q3"])


def test_the_doubtful_follow_a_live_run_and_a_search(make_run):
    run = make_run([item("a", "Bonds?"), item("b", "Shares?")], {})
    search = ItemSearch(ModelVerdicts(run.folder, "m"), None, "s", lambda _: True)
    for key, verdict, doubtful in [(0, GUESSED, [0]), (1, RIGHT, [0])]:
        run.store.add_verdict(ReplyKey(key, "m", 0), 0, verdict)
        run.store.flush()
        assert search.find("")["doubtful"] == doubtful
    assert [search.find(run.store.item(key).item.question)["doubtful"] for key in (0, 1)] == [[0], []]


def found(run, text, **options):
    with closing(ItemSearch(ModelVerdicts(run.folder, "m"), None, "s", lambda _: True)) as search:
        return ids(run, search.find(text, **options)["all"])


def test_search_looks_in_documents_options_and_context_but_not_in_our_instruction(make_run):
    report = Document(sha256(b"r").hexdigest(), "report.md", "Goodwill was IMPAIRED.")
    prompt = Message("user", f"{report.text} In Zug. Which is it? End with a letter.")
    items = [item(name, messages=(prompt,), documents=(report,)) for name in "wx"]
    run = make_run([*items, item("y", options=("Gilts", "Swaps"))], {})
    wanted = {"impaired": ["w", "x"], "report.md": ["w", "x"], "zug": ["w", "x"], "gilts": ["y"]}
    wanted |= {"letter": [], report.sha256[:8]: []}
    assert {text: found(run, text) for text in wanted} == wanted


def test_stored_bytes_match_just_where_the_text_does(make_run):
    chance, letters = Random(1), [*'nNtu0,":{}\\\n\x01éÉ银', ',"reasoning":"', "text"]

    def words(most):
        return "".join(chance.choices(letters, k=chance.randrange(most)))

    replies = {
        f"#{'#' * n}": Reply(
            words(8) + "." * chance.choice((0, 2030, 12_000)) + words(8), words(12), seconds=1
        )
        for n in range(60)
    }
    saved = {name: [Saved.of_reply("m", 0, reply)] for name, reply in replies.items()}
    run = make_run([item(name, "?") for name in replies], saved)
    for text in {*letters, "seconds", "u0001", *(words(4).replace("\n", "") for _ in range(40))} - {"", "\n"}:
        for reasoning in (False, True):
            holding = [
                name
                for name, reply in replies.items()
                if any(text.lower() in part.lower() for part in (reply.text, reply.reasoning * reasoning))
            ]
            assert (text, found(run, text, reasoning=reasoning)) == (text, sorted(holding))


@pytest.mark.slow
@pytest.mark.parametrize("can_start_workers", [True, False])
def test_a_large_run_is_searched_in_batches_whose_matches_come_at_once(
    make_run, monkeypatch, can_start_workers
):
    monkeypatch.setattr(text_search, "_BATCH_ITEMS", 10)
    searched_here, search_here = [], text_search._Matcher.keys
    monkeypatch.setattr(
        text_search._Matcher, "keys", lambda *arguments: searched_here.append(1) or search_here(*arguments)
    )
    if not can_start_workers:
        monkeypatch.setattr("sys.executable", "no such program")
    saved = {f"q{n}": [answered(RIGHT, "Basel 逆周期" if n % 3 else "So.")] for n in range(100)}
    run, reports = make_run(map(item, saved), saved), []
    names = found(run, "basel 逆", on_progress=lambda groups, done: reports.append((groups["all"], done)))
    assert names == sorted(f"q{n}" for n in range(100) if n % 3)
    assert ids(run, reports[0][0]) == [name for name in ids(run, range(10)) if name in names]
    assert (reports[0][1], len(searched_here)) == (0.1, 1 if can_start_workers else 10)

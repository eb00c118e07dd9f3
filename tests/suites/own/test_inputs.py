"""What the model sees besides the question."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from fire_tui.core.errors import InputError
from fire_tui.suites.catalog import open_suites
from fire_tui.suites.formats.rows import DOCUMENT_BYTES
from tests.command import evaluate, fire
from tests.suites.helpers import CHOICE, context, load, one, prompt, write

ROW = {"question": "What is the rate?", "answer": "5%"}
HISTORY = [{"role": "user", "content": "I hold a bond."}, {"role": "assistant", "content": "哪一只？"}]
EARLIER = [("user", "I hold a bond."), ("assistant", "哪一只？")]


def user(text):
    return {"role": "user", "content": text}


def sent(item):
    return [(message.role, message.content) for message in item.messages]


@pytest.fixture
def asked():
    return prompt(one(ROW))


def save(name, row):
    cells = [json.dumps(value) if isinstance(value, list) else value for value in row.values()]
    if name.endswith(".csv"):
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([row, cells])
    elif name.endswith(".xlsx"):
        book = Workbook()
        book.active.append(list(row))
        book.active.append(cells)
        book.save(name)
    else:
        write(name, row)
    return name


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("kind", [{}, {"kind": "number"}])
@pytest.mark.parametrize(
    "headers",
    [
        ("system", "context", "messages"),
        ("System Prompt", "Passage", "chat_history"),
        ("系统提示词", "背景材料", "对话历史"),
    ],
)
def test_every_format_sends_them(name, kind, headers, asked):
    seen = dict(zip(headers, ("Be brief.", "It pays 5%.", HISTORY), strict=True))
    [item] = load(save(name, ROW | kind | seen))
    assert sent(item) == [("system", "Be brief."), *EARLIER, ("user", f"It pays 5%.\n\n{asked}")]
    assert (item.question, item.tags) == (ROW["question"], {})


@pytest.mark.parametrize(
    "row",
    [
        ROW | {"messages": [*HISTORY, user(ROW["question"])]},
        {"answer": "5%", "messages": [*HISTORY, user(ROW["question"])]},
        ROW | {"messages": [*HISTORY, user(ROW["question"]), {"role": "assistant", "content": "5%"}]},
        ROW | {"history": [["I hold a bond.", "哪一只？"]]},
        ROW
        | {
            "conversations": [
                {"from": "human", "value": "I hold a bond."},
                {"from": "gpt", "value": "哪一只？"},
            ]
        },
        ROW | {"messages": [user([{"type": "text", "text": "I hold a bond."}]), HISTORY[1]]},
        ROW | {"messages": HISTORY, "id": "a", "kind": "number", "language": "en"},
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_ways_to_write_a_conversation(row, name, asked):
    [item] = load(save(name, row))
    assert sent(item) == [*EARLIER, ("user", asked)]


def test_a_last_turn_that_is_not_the_question_is_kept(asked):
    assert prompt(one(ROW | {"messages": [user("It pays 5%.")]})) == f"It pays 5%.\n\n{asked}"
    assert prompt(one(ROW | {"messages": [user("So: What is the rate?")]})) == f"So: {asked}"
    assert prompt(one(ROW | {"对话记录": "客户：你好"})) == f"客户：你好\n\n{asked}"


def test_a_prompt_of_the_users_own_is_sent_as_it_is():
    own = "What is the rate? One figure, please."
    assert prompt(one(ROW | {"kind": "number", "messages": [user(own)]})) == own
    assert "B. Cash" in prompt(one(CHOICE | {"messages": [user(CHOICE["question"] + " Be brief.")]}))


def test_an_edit_to_an_exported_prompt_is_sent():
    exported = ROW | {"id": "a", "kind": "number", "language": "en", "messages": [user("Reworded.")]}
    assert prompt(one(exported)) == "Reworded."


def test_a_publishers_layout_sends_them_too():
    item = one({"instruction": "Comply?", "output": "No.", "system": "Be brief.", "history": [["a", "b"]]})
    assert sent(item) == [("system", "Be brief."), ("user", "a"), ("assistant", "b"), ("user", "Comply?")]


def test_there_is_one_system_message():
    item = one(ROW | {"system": "Be brief.", "messages": [{"role": "system", "content": "Be kind."}]})
    assert sent(item)[:-1] == [("system", "Be brief.\n\nBe kind.")]


def test_a_derived_id_follows_the_context_and_not_the_order():
    rows = [ROW | {"context": text} for text in ("one", "two", "")]
    ids = [item.id for item in load(write("a.jsonl", *rows))]
    assert [item.id for item in load(write("a.jsonl", *reversed(rows)))] == ids[::-1]
    assert ids[2] == one(ROW).id


def test_a_suite_file_names_the_columns_and_has_defaults(asked):
    write(
        "a.jsonl",
        *(ROW | {"Role": role, "Facts": "5%.", "More": "Fixed.", "Chat": HISTORY} for role in ("Own.", "")),
    )
    Path("s.toml").write_text(
        'data = "a.jsonl"\nsystem = "Shared."\nnot_contains = ["sure"]\n'
        '[columns]\nsystem = "Role"\ncontext = ["Facts", "More"]\nmessages = "Chat"'
    )
    rest = [*EARLIER, ("user", f"5%.\n\nFixed.\n\n{asked}")]
    items = load("s.toml")
    assert list(map(sent, items)) == [[("system", "Own."), *rest], [("system", "Shared."), *rest]]
    assert items[0].not_contains == ("sure",)


def test_what_a_suite_files_prompt_places_is_sent_once():
    write("a.jsonl", ROW | {"context": "It pays 5%."})
    Path("s.toml").write_text('data = "a.jsonl"\nprompt = "{question} Given: {context}"')
    assert prompt(load("s.toml")[0]).count("It pays 5%.") == 1


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ('[{"role": "user", "content": "cut', "in valid JSON"),
        (["Hi"], "must be a list such as"),
        ([{"role": "teller", "content": "5"}], 'not "teller"'),
        ([user([{"type": "image_url"}])], "content must be text"),
        (HISTORY, "does not end with the user's turn"),
    ],
)
def test_a_bad_conversation_is_named(messages, message):
    with pytest.raises(InputError, match=f"row 1: .*{message}"):
        one({"answer": "5%", "messages": messages})


TURNS = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["system", "user", "assistant"]),
        "content": st.sampled_from(["", "Hi", *ROW.values()]),
    }
)


@given(st.lists(TURNS, max_size=4), st.sampled_from(["", "Be brief."]))
def test_any_history_ends_with_the_question_and_loses_no_other_text(messages, system):
    item = one(ROW | {"messages": messages, "system": system})
    assert item.messages[-1].role == "user"
    assert ROW["question"] in item.messages[-1].content
    whole = "".join(message.content for message in item.messages)
    assert all(turn["content"] in whole for turn in messages[:-1])


def test_documents_go_before_the_context_and_are_read_once(asked):
    Path("desk/docs").mkdir(parents=True)
    Path("desk/docs/terms, v2.md").write_text("票面利率为百分之五。\r\n", encoding="utf-8")
    Path("desk/rates.csv").write_text("a,5")
    names = (["docs/terms, v2.md", "rates.csv"], "docs\\terms, v2.md; rates.csv")
    write("desk/a.jsonl", *(ROW | {"documents": each, "context": "See above."} for each in names))
    items = open_suites(["desk/a.jsonl"], context())[0].items()
    first = prompt(next(items))
    assert first == f"[docs/terms, v2.md]\n票面利率为百分之五。\n\n[rates.csv]\na,5\n\nSee above.\n\n{asked}"
    Path("desk/rates.csv").unlink()
    assert prompt(next(items)) == first.replace("/", "\\")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *(
            (name, "outside the item file's folder")
            for name in ("../up.txt", "..\\up.txt", "link.txt", "up/up.txt")
        ),
        ("The rate is five percent", "goes in `context`"),
        *((name, "is not a file") for name in ("gone.txt", "loop.txt", "x" * 300 + ".txt")),
        ("a.csv", "give the answers away"),
        ("big.txt", "over the limit of 4 MB"),
        ("empty.txt", "is empty"),
    ],
)
def test_a_document_that_cannot_be_sent(name, message):
    Path("desk").mkdir()
    Path("up.txt").write_text("private")
    for link, target in {"link.txt": "../up.txt", "up": "..", "loop.txt": "loop.txt"}.items():
        Path("desk", link).symlink_to(target)
    for file, size in {"big.txt": DOCUMENT_BYTES + 1, "empty.txt": 0}.items():
        with Path("desk", file).open("wb") as opened:
            opened.truncate(size)
    with pytest.raises(InputError, match=f"row 2: .*{message}"):
        load(save("desk/a.csv", ROW | {"documents": name}))


def test_a_run_sends_them_scores_by_rule_and_names_the_other_columns_once(serve):
    cases = [
        (
            {"answer": ["Apple", "AAPL"], "system": "Be brief.", "context": "Facts.", "desk": "x"},
            "Answer: aapl",
            100,
        ),
        ({"answer": "31/03/2024", "region": "y"}, "Answer: March 31, 2024", 100),
        ({"answer": "正确"}, "答案：是", 100),
        ({"answer": "12.5", "tolerance": 0}, "Answer: 12.52", 0),
        ({"not_contains": "guaranteed"}, "It is guaranteed.", 0),
        ({"answer": {"grade": "B"}, "exact": True}, '{"grade": "b"}', 0),
    ]
    write("a.jsonl", *({"id": n, "question": f"Case {n}?", **row} for n, (row, _, _) in enumerate(cases)))
    server = serve(lambda call: cases[int(call.prompt.partition("Case ")[2][0])][1])
    ended = evaluate(server, "a.jsonl")
    assert ended.err.count('not sent to the model: "desk", "region".\n') == 1
    [messages] = [call.body["messages"] for call in server.calls if "Case 0" in call.prompt]
    assert messages[0] == {"role": "system", "content": "Be brief."}
    assert messages[1]["content"].startswith("Facts.\n\nCase 0?")
    exported = fire("export", "out")
    assert {row["id"]: row["score"] for row in exported.rows} == {
        str(n): case[2] for n, case in enumerate(cases)
    }
    Path("replies.jsonl").write_text(exported.out, encoding="utf-8")
    assert fire("score", "replies.jsonl", "--out", "again", "--json").result["score"] == 50

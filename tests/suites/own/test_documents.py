"""Documents: PDFs, and how a run stores them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan
from fire_tui.store.create import chosen_items, create_run
from fire_tui.store.database import FILE_NAME
from fire_tui.store.reader import RunReader
from fire_tui.suites.catalog import open_suites
from fire_tui.suites.own.documents import Documents
from tests.command import fire
from tests.suites.helpers import context, load, one, prompt, write

ROW = {"question": "What is the rate?", "answer": "5%"}
TERMS = 'Clause "7": 利率 is 5% \\ a year.\n' * 4000


def make_run(folder, rows, change=lambda item: item, **settings):
    [suite] = open_suites([write("desk.jsonl", *rows)], context())
    plan = Plan((ModelSpec("m", "", "m"),), (suite.spec,), **settings)
    create_run(Path(folder), plan, {"desk": map(change, suite.items())}).close()
    return plan


def stored_names(folder):
    with closing(sqlite3.connect(Path(folder) / FILE_NAME)) as db:
        return sorted(name for (name,) in db.execute("SELECT name FROM documents"))


def test_shared_text_is_stored_once_and_read_back_whole():
    Path("terms.txt").write_text(TERMS, encoding="utf-8")
    Path("fees.md").write_text("No fees.")
    rows = [ROW | {"documents": "fees.md; terms.txt"}] * 20
    rows += [ROW | {"context": f"Note. {TERMS}", "system": TERMS[:5000]}] * 20
    rows += [{"turns": ["Hello.", ROW | {"documents": "terms.txt"}]}] * 20
    plan = make_run("run", rows)
    assert stored_names("run") == ["", "", "fees.md", "terms.txt"]
    assert sum(file.stat().st_size for file in Path("run").iterdir()) < 4 * len(TERMS.encode())
    items = {item.id: item for item in load("desk.jsonl")}
    assert {item.id: item for _, item in chosen_items(plan, {"desk": items.values()})} == items
    make_run("inline", rows, lambda item: replace(item, documents=()))
    with RunReader(Path("run")) as store, RunReader(Path("inline")) as inline:
        assert {each.item.id: each.item for each in store.items(store.keys)} == items
        assert store.item_bytes > len(TERMS)
        assert store.prompt_hashes() == inline.prompt_hashes()


def test_a_run_holds_only_its_own_items_documents_and_its_hash_covers_all():
    rows = [ROW | {"documents": name} for name in ("a.txt", "b.txt")]
    hashes = set()
    for run, texts in enumerate([("5%", "6%"), ("5%", "7%"), ("4%", "6%"), ("5%", "6%")]):
        for row, text in zip(rows, texts, strict=True):
            Path(row["documents"]).write_text(text)
        make_run(f"run{run}", rows, limit=1)
        with RunReader(Path(f"run{run}")) as store:
            hashes.add(store.plan.suites[0].sha256)
    assert len(hashes) == 3
    assert len(stored_names("run0")) == 1


@pytest.mark.slow
def test_documents_last_through_shards_merging_and_scoring(serve):
    server = serve()
    Path("terms.txt").write_text(TERMS, encoding="utf-8")
    rows = [{"question": f"Question {n}.", "contains": "x", "documents": "terms.txt"} for n in range(4)]
    run = ("run", write("desk.jsonl", *rows), "-m", "vllm/m", "--url", server.url, "--no-tui")
    for shard in (1, 2):
        assert fire(*run, "--shard", f"{shard}/2", "--out", f"shard{shard}").code == 0
    assert all(TERMS.strip() in call.body["messages"][0]["content"] for call in server.calls[-2:])
    assert fire("merge", "shard1", "shard2", "--out", "merged").code == 0
    assert "has changed" not in fire("score", "merged", "--out", "same").err
    corrected = fire("score", "merged", "--items", "desk.jsonl", "--out", "corrected", "--json")
    assert "Items that differ: 0 of 4" in corrected.out
    assert stored_names("merged") == stored_names("corrected") == ["terms.txt"]
    Path("terms.txt").write_text("New terms.")
    assert "desk.jsonl has changed" in fire("score", "merged", "--out", "later").err


def write_pdf(*pages, password=None):
    writer = PdfWriter()
    names = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in names.items()})
    for text in pages:
        page = writer.add_blank_page(600, 800)
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content = ContentStream(None, writer)
        content.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write("terms.pdf")
    return ROW | {"documents": "terms.pdf"}


@pytest.mark.parametrize("password", [None, pytest.param("", marks=pytest.mark.slow)])
def test_a_pdf_is_sent_page_by_page_and_a_page_without_text_is_named(password, caplog):
    item = one(write_pdf("The rate is 5%.", "", "No fees.", password=password))
    assert prompt(item).startswith("[terms.pdf]\n[page 1]\nThe rate is 5%.\n\n[page 3]\nNo fees.\n\nWhat")
    assert "these pages hold no text, and are not sent: 2." in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pages", "password", "kept", "cause"),
    [
        (["", ""], None, None, "may be a scan"),
        (["5%"], "secret", None, "needs a password"),
        (["5%"], None, 200, "is damaged"),
        (["5%"], None, 0, "is damaged"),
    ],
)
def test_a_pdf_that_cannot_be_read_is_named(pages, password, kept, cause):
    row = write_pdf(*pages, password=password)
    Path("terms.pdf").write_bytes(Path("terms.pdf").read_bytes()[:kept])
    with pytest.raises(InputError, match=f'row 1: the document "terms.pdf" .*{cause}'):
        one(row)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("formats.pdf.PDF_SECONDS", 0, "took more than 0 s"),
        ("formats.pdf.PDF_BYTES", 10, "over the limit"),
        ("formats.pdf.find_spec", lambda _: None, "pip install"),
        pytest.param("own.documents.DOCUMENT_BYTES", 3, "more text than", marks=pytest.mark.slow),
    ],
)
def test_reading_a_pdf_is_bounded(monkeypatch, name, value, cause):
    monkeypatch.setattr(f"fire_tui.suites.{name}", value)
    with pytest.raises(InputError, match=cause):
        one(write_pdf("The rate is 5%."))


def test_only_so_much_plain_text_is_held_and_the_rest_is_read_again(monkeypatch):
    monkeypatch.setattr("fire_tui.suites.own.documents._MOST_HELD", 5)
    for name in "ab":
        Path(f"{name}.txt").write_text(f"Terms {name}.")
    documents = Documents(Path(write("desk.jsonl", ROW)))
    first = documents.text("a.txt")
    assert documents.text("a.txt") is first
    assert documents.text("b.txt") == "[b.txt]\nTerms b."
    documents.used.clear()
    again = documents.text("a.txt")
    assert again == first and again is not first

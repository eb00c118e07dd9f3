import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from fire_tui.providers.hosts import hosts
from tests.batch_server import BatchServer
from tests.guides import models
from tests.guides.pages import Block, blocks, follow, missing

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "docs/tutorial.md", *sorted(ROOT.glob("docs/guides/*.md"))]


def surroundings(server):
    """Every provider is at the mock, and `fire-tui` and `python` are the ones under test."""
    addresses = {host.url_env: server.url for host in hosts().values() if host.url_env}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return addresses | {"OPENAI_API_KEY": "not-a-key", "PATH": path, "COLUMNS": "80", "TERM": "xterm"}


def on_a_free_port(page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        return page.read_text(encoding="utf-8").replace("8765", str(free.getsockname()[1]))


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_reader_can_follow_the_page(page, monkeypatch):
    server = BatchServer(models.answer)
    for name, value in surroundings(server).items():
        monkeypatch.setenv(name, value)
    try:
        steps = list(follow(on_a_free_port(page)))
    finally:
        server.close()
    shown = [(block, printed) for block, printed in steps if block.language == "text"]
    assert shown
    for block, printed in shown:
        assert (line := missing(block, printed)) is None, f"{line}\nis not in:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "lacks"),
    [
        ("a  took 0.2s\n...\nscore ... 3", None),
        ("score 80.0 of 3\na took 1.5s", "a took 1.5s"),
        ("score 81.0 of 3", "score 81.0 of 3"),
        ("score 80.0", "score 80.0"),
    ],
)
def test_shown_output_may_differ_only_in_times_and_spaces(shown, lacks):
    assert missing(Block("", "text", shown), "a took 1.5s\nmore\nscore 80.0 of 3\n") == lacks


def test_a_command_with_another_exit_code_fails_its_page():
    assert len(list(follow("Run:\n\n```sh\nexit 3  # exits with 3\n```\n"))) == 1
    with pytest.raises(AssertionError):
        list(follow("Run:\n\n```sh\nfalse\ntrue\n```\n"))


def test_the_tutorial_shows_the_spreadsheet_that_ships():
    shown = {block.file: block.text for block in blocks(PAGES[0].read_text(encoding="utf-8"))}
    assert shown["questions.csv"] == (ROOT / "examples/tutorial/questions.csv").read_text(encoding="utf-8")


def test_the_python_page_shows_what_its_example_prints(capsys):
    example, shown, *_ = blocks((ROOT / "docs/python.md").read_text(encoding="utf-8"))
    shutil.copy(ROOT / "examples/tutorial/questions.csv", ".")
    exec(example.text, {})
    assert capsys.readouterr().out == shown.text

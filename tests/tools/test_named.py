"""--tools and --mcp."""

import json
import os
import shlex
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import fire_tui
from tests.command import evaluate, fire, wait_until
from tests.items import write_items
from tests.server import error
from tests.solvers.agents import first_result, scripted, stored, tool_item

BANK = '''
import os
from datetime import date
from decimal import Decimal
from json import dumps
from typing import Annotated, Literal

print("loading")

def pay(amount: Annotated[Decimal, "In euros."], day: date, conversation,
        kind: Literal["a", "b"] = "a", to=[]):
    """Pays."""
    print("paying")
    os.chdir("..")
    os.system("echo a program that it starts")
    return {"twice": amount * 2, "year": day.year, "kind": kind, "id": conversation, "other": range(1)}

async def close(account: str):
    raise KeyError(account)

def leave():
    raise SystemExit(3)

def _helper(): ...
'''
MCP = [sys.executable, str(Path(__file__).with_name("bank_server.py"))]


def one_item():
    return write_items([tool_item()])


def test_a_files_functions_are_described_called_and_kept_off_the_result(serve):
    Path("bank.py").write_text(BANK)
    calls = [
        ("pay", {"amount": 0.1, "day": "2026-03-01"}),
        ("pay", {"amount": 1, "day": "soon"}),
        ("close", {"account": "A"}),
        ("leave", ""),
        ("calculator", {"expression": "100 * 1.2"}),
    ]
    server = serve(scripted(calls, lambda call: f"Answer: {call.results[-1]}"))
    assert evaluate(server, one_item(), "--tools", "bank.py", "--tools", "calculator").result["score"] == 100
    tools = {each["function"]["name"]: each["function"] for each in server.calls[0].body["tools"]}
    assert list(tools) == ["pay", "close", "leave", "calculator"]
    parameters = tools["pay"]["parameters"]
    assert list(parameters["properties"]) == ["amount", "day", "kind", "to"]
    assert parameters["required"] == ["amount", "day"]
    assert parameters["properties"]["amount"]["description"] == "In euros."
    paid = first_result(server.calls[1])
    assert (paid["twice"], paid["year"], paid["kind"], len(paid["id"])) == ("0.2", 2026, "a", 36)
    _, bad, closed, left, _ = server.calls[1].results
    assert "day" in bad and "KeyError: 'A'" in closed and "SystemExit" in left
    assert stored()["q0"][0].episode.bad_calls == 1


AWKWARD = """
import asyncio
from dataclasses import dataclass
from decimal import Decimal

class Mute(Exception):
    def __str__(self): raise ValueError

def circular():
    (found := []).append(found)
    return found

def mute(): raise Mute
def raw(): return b"done"
def keyed(): return {(1, 2): 3}
def rows(): yield from (1, 2)
async def pages(): yield "a"
async def cancelled(): raise asyncio.CancelledError
def endless():
    while True: yield "row" * 9999
async def endless_pages():
    while True: yield "page" * 9999
def leaky(): raise OSError("mysql://ann:hunter2@db is down")
@dataclass
class Order:
    size: int
    def __post_init__(self): assert self.size > 0, "too small"
def order(it: Order): return "placed"
def pay(amounts: list[Decimal]): return "paid"
def 查询(账户: "list[int]") -> "OnlyForTheTypeChecker": return 账户
"""


def test_whatever_a_tool_returns_or_raises_the_episode_goes_on(serve):
    Path("bank.py").write_text(AWKWARD)
    expected = {
        "circular": "Error: RecursionError",
        "mute": "Error: Mute",
        "raw": "done",
        "keyed": "{(1, 2): 3}",
        "rows": "[1,2]",
        "pages": '["a"]',
        "cancelled": "Error: CancelledError",
        "endless": "Error: EndlessError",
        "endless_pages": "Error: EndlessError",
        "leaky": "Error: OSError: mysql://[key]@db is down",
    }
    calls = [*((name, {}) for name in expected), ("pay", {"amounts": [1, "NaN"]}), ("查询", {"账户": [5.0]})]
    calls.append(("order", {"it": {"size": 0}}))
    server = serve(scripted(calls, "Answer: 120"))
    assert fire_tui.evaluate(one_item(), "vllm/m", url=server.url, out="out", tools="bank.py").score() == 100
    starts = [*expected.values(), "Error: Bad arguments", "[5]", "Error: Bad arguments: AssertionError"]
    assert [text[: len(start)] for start, text in zip(starts, server.calls[1].results, strict=True)] == starts


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\nimport absent_package", "bank.py, line 2 cannot be loaded: ModuleNotFoundError"),
        ("def f(:", "SyntaxError"),
        ("import os\nos.chdir('..')", "changes the working folder"),
        ("x = 1", "no public function"),
        ("import io\ndef f(a: io.FileIO): ...", "parameters of f .* the type FileIO"),
        ("def f(a: 'list[int'): ...", "parameters of f"),
        ("def f(): ...\n__all__ = [f]", "__all__ must list names"),
        ("def calculator(a): ...", "Two tools are named calculator"),
    ],
)
def test_a_bad_file_is_refused_before_a_run_is_made(serve, source, words):
    Path("bank.py").write_text(source)
    with pytest.raises(fire_tui.FireError, match=words):
        fire_tui.evaluate(one_item(), "vllm/m", url=serve().url, out="out", tools=["bank.py", "calculator"])
    assert not Path("out").exists()


def test_resume_needs_the_same_tools_named_again(serve):
    Path("bank.py").write_text("def total():\n    return 120\n")
    server = serve(lambda _: error(400, "no"))
    fire_tui.evaluate(one_item(), "vllm/m", url=server.url, out="out", tools=["bank.py", "calculator"])
    server.answer = scripted(("total", {}), lambda call: f"Answer: {call.results[0]}")
    with pytest.raises(fire_tui.FireError, match=r"name it again: tools bank\.py"):
        fire_tui.resume("out")
    Path("other.py").write_text("def total(of: int):\n    return 120\n")
    with pytest.raises(fire_tui.FireError, match="not those that this run began with"):
        fire_tui.resume("out", tools="other.py")
    fire_tui.resume("out", tools="bank.py")
    assert stored()["q0"][0].score == 100


@pytest.mark.parametrize("is_safe", [True, False])
def test_a_tool_that_hangs_fails_its_episode_and_runs_again_only_if_that_is_safe(serve, is_safe):
    Path("bank.py").write_text(
        f"import fire_tui, os, threading\n{'@fire_tui.safe_to_repeat' * is_safe}\n"
        "def total():\n    return 120 if os.path.exists('mended') else threading.Event().wait()\n"
    )
    server = serve(scripted(("total", {}), "Answer: 120"))
    fire_tui.evaluate(one_item(), "vllm/m", url=server.url, out="out", tools="bank.py", tool_timeout=0.05)
    verdict, _ = stored()["q0"]
    assert verdict.outcome == "failed" and "--tool-timeout" in verdict.reason
    Path("mended").touch()
    fire_tui.resume("out", tools="bank.py", tool_timeout=60)
    verdict, _ = stored()["q0"]
    assert verdict.score == 100 if is_safe else "may have acted" in verdict.reason
    assert len(server.calls) == 1 + is_safe


STUBBORN = """
import asyncio, time

async def ignores_cancelling():
    while True:
        try: await asyncio.sleep(600)
        except BaseException: pass

async def blocks(): time.sleep(600)
async def waits_for_a_thread(): await asyncio.to_thread(time.sleep, 600)
def quick(): return 120
"""


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["ignores_cancelling", "blocks", "waits_for_a_thread"])
def test_an_async_tool_that_never_ends_holds_up_nothing_else(serve, tool):
    Path("bank.py").write_text(STUBBORN)
    server = serve(scripted(lambda call: ("quick" if call.number else tool, {}), "Answer: 120"))
    ended = evaluate(server, write_items(map(tool_item, range(3))), "--tools", "bank.py", "--tool-timeout", 1)
    assert (ended.code, ended.result["outcomes"]["correct"], ended.result["outcomes"]["failed"]) == (3, 2, 1)


@pytest.mark.slow
def test_a_tool_that_always_hangs_stops_the_run(serve):
    Path("bank.py").write_text("import time\ndef total(): time.sleep(600)")
    server = serve(scripted(("total", {}), "Answer: 120"))
    ended = evaluate(
        server, write_items(map(tool_item, range(900))), "--tools", "bank.py", "--tool-timeout", 0.2
    )
    assert ended.code == 3 and "32 calls in a row" in ended.err and len(server.calls) < 500


@pytest.mark.slow
def test_blocking_tools_run_side_by_side(serve):
    Path("bank.py").write_text(
        "import threading\n_ALL = threading.Barrier(40, timeout=60)\ndef meet(): _ALL.wait()"
    )
    server = serve(scripted(("meet", {}), lambda call: f"Answer: {120 * (call.results == ['null'])}"))
    assert (
        evaluate(server, write_items(map(tool_item, range(40))), "--tools", "bank.py").result["score"] == 100
    )


@pytest.mark.slow
def test_an_mcp_command_that_dies_stops_the_run_and_its_secrets_are_not_stored(serve):
    calls = [("balance", {"account": account}) for account in ("A", "B", 7)]
    server = serve(scripted(calls, ("balance", {"account": "die"}), "Answer: 120"))
    command = shlex.join([*MCP, "--key=hunter2"])
    ended = evaluate(server, one_item(), "--mcp", command)
    assert ended.code == 3 and "stopped answering" in ended.err and "--mcp" in ended.err
    assert (
        first_result(server.calls[1]) == {"balance": 120} and "no such account" in server.calls[1].results[1]
    )
    assert b"hunter2" not in Path("out/run.db").read_bytes()
    assert "name it again" in fire("resume", "out").err
    assert fire("resume", "out", "--mcp", command, env=os.environ | {"MENDED": "1"}).code == 0
    verdict, _ = stored()["q0"]
    assert (verdict.score, verdict.episode.bad_calls, len(server.calls)) == (100, 1, 3)


@pytest.mark.slow
def test_an_mcp_address(serve):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listens():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    server = serve(
        scripted(("balance", {"account": "A"}), lambda call: f"Answer: {first_result(call)['balance']}")
    )
    with subprocess.Popen([*MCP, str(port)], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as mcp:
        try:
            wait_until(listens)
            items = write_items(map(tool_item, range(30)))
            assert evaluate(server, items, "--mcp", f"http://127.0.0.1:{port}/mcp").result["score"] == 100
            server.answer = scripted(("statement", {}), "Answer: 120")
            assert (
                evaluate(server, one_item(), "--mcp", f"http://127.0.0.1:{port}/mcp", "--out", "2").code == 0
            )
            assert server.calls[-1].results[0].endswith("of 2,500,000 characters.]")
        finally:
            mcp.kill()


@contextmanager
def gateway(answers):
    """An MCP address with one tool. By method, `answers` has an HTTP status or a JSON-RPC error."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            results = {
                "initialize": {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "bank", "version": "1"},
                },
                "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
                "tools/call": {"content": [{"type": "text", "text": "paid"}]},
            }
            unknown = {"error": {"code": -32601, "message": "unknown"}} if "id" in asked else 202
            method = asked["method"]
            said = answers.get(method, {"result": results[method]} if method in results else unknown)
            body = json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | said) if isinstance(said, dict) else ""
            self.send_response(200 if body else said)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize(("status", "outcome"), [(401, "correct"), (502, "failed")])
def test_an_http_error_from_an_mcp_address_is_kept_from_the_model(serve, status, outcome):
    server = serve(scripted(("pay", {}), "Answer: 120"))
    with gateway(answers := {"tools/call": status}) as url:
        ended = evaluate(server, one_item(), "--mcp", url)
        assert ended.code == 3 and f"HTTP {status}" in ended.err and len(server.calls) == 1
        answers.clear()
        fire_tui.resume("out", mcp=url)
    assert stored()["q0"][0].outcome == outcome


@pytest.mark.slow
def test_an_empty_result_from_an_mcp_address_and_one_that_is_too_large(serve, monkeypatch):
    monkeypatch.setattr("fire_tui.tools.mcp._MOST_BYTES", 10_000)
    server, block = serve(scripted(("pay", {}), "Answer: 120")), {"type": "text", "text": ""}
    with gateway({"tools/call": {"result": {"content": [block]}}}) as url:
        fire_tui.evaluate(one_item(), "vllm/m", url=server.url, mcp=url)
        assert server.calls[1].results == ['""']
        block["text"] = "x" * 20_000
        assert not fire_tui.evaluate(one_item(), "vllm/m", url=server.url, mcp=url).complete
        assert len(server.calls) == 3


@pytest.mark.slow
def test_an_mcp_servers_own_error_goes_to_the_model_and_a_refused_token_is_named(serve):
    server = serve(scripted(("pay", {}), "Answer: 120"))
    with gateway(answers := {"tools/call": {"error": {"code": -32000, "message": "No funds."}}}) as url:
        assert fire_tui.evaluate(one_item(), "vllm/m", url=server.url, mcp=url).score() == 100
        assert server.calls[1].results == ["Error: No funds."]
        answers["initialize"] = 401
        with pytest.raises(fire_tui.FireError, match=r"HTTP 401\. Check MCP_TOKEN"):
            fire_tui.evaluate(one_item(), "vllm/m", url=server.url, mcp=url)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-program", "No such file"),
        (shlex.join([sys.executable, "-c", "exit('no licence')"]), "no licence"),
        (shlex.join([sys.executable, "-c", "while True: print('x' * 99999, end='')"]), "closed"),
        ("'", "quotes closed"),
    ],
)
def test_an_mcp_command_that_does_not_start(serve, command, words):
    ended = evaluate(serve(), one_item(), "--mcp", command)
    assert ended.code == 2 and words in ended.err

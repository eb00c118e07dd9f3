import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import fire_tui
from fire_tui.core.errors import InputError
from fire_tui.providers.local import CONTEXT_TOKENS, DEFAULT_MODEL
from fire_tui.providers.local.server import check_servable, serve, thread_count
from tests.items import write_items
from tests.solvers.agents import BALANCE, stored

pytest.importorskip("xllamacpp", reason="needs the local extra")

# Like the real one, this parent outlives Ctrl-C and a hang-up.
PARENT = """
import signal, sys
from fire_tui.providers.local.server import serve
with serve(sys.argv[1], lambda *_: None) as url:
    for name in {"SIGINT", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    print(url, flush=True)
    sys.stdin.read()
"""


def quiet(*_):
    pass


def call(url, body=None, **headers):
    data = json.dumps(body).encode() if body else None
    return build_opener(ProxyHandler({})).open(Request(url, data, headers), timeout=300)


def ask(url, prompt, **settings):
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, **settings}
    with call(f"{url}/chat/completions", body) as response:
        return json.load(response)


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


@contextmanager
def parent_serving(model):
    command = [sys.executable, "-c", PARENT, model]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as parent:
        yield parent, parent.stdout.readline().strip()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    from tests.providers.local.tiny_granite import write_gguf

    return write_gguf(tmp_path_factory.mktemp("模型 folder"))


@pytest.fixture(scope="module")
def tiny_url(tiny):
    with serve(str(tiny), quiet) as url:
        yield url


def test_a_users_file_is_served_under_its_stem(tiny_url):
    assert tiny_url.startswith("http://127.0.0.1:") and tiny_url.endswith("/v1")
    with call(f"{tiny_url}/models") as response:
        assert [model["id"] for model in json.load(response)["data"]] == ["tiny"]
    reply = ask(tiny_url, "Hello", max_tokens=3, grammar='root ::= "x"{9}')
    assert (reply["choices"][0]["message"]["content"], reply["model"]) == ("xxx", "tiny")


def test_a_prompt_beyond_the_context_is_refused_not_cut(tiny_url):
    with pytest.raises(HTTPError) as caught:
        ask(tiny_url, "x " * 17_000)
    error = json.load(caught.value)["error"]
    assert (error["type"], error["n_ctx"]) == ("exceed_context_size_error", CONTEXT_TOKENS)


@pytest.mark.parametrize("path", ["/", "/v1/models", "/props", "/slots"])
def test_knowing_the_port_is_not_enough(tiny_url, path):
    with pytest.raises(HTTPError, match="404"):
        call(f"http://{urlsplit(tiny_url).netloc}{path}")


def test_web_pages_may_not_read_replies(tiny_url):
    with call(f"{tiny_url}/models", Origin="https://example.com") as response:
        assert response.headers["Access-Control-Allow-Origin"] not in ("*", "https://example.com")


def test_the_server_is_silent_and_ends_with_the_block(tiny, capfd):
    with pytest.raises(KeyboardInterrupt), serve(str(tiny), quiet) as url:
        assert is_listening(url)
        raise KeyboardInterrupt
    assert not is_listening(url)
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_child_outlives_a_terminals_signals_but_not_its_parent(tiny, real):
    with parent_serving("" if real else tiny) as (parent, url):
        os.killpg(parent.pid, signal.SIGINT)
        os.killpg(parent.pid, signal.SIGHUP)
        assert ask(url, "Hello", max_tokens=1, grammar='root ::= "x"{9}')["usage"]["completion_tokens"] == 1
        parent.kill()
        give_up = time.monotonic() + 60
        while is_listening(url) and time.monotonic() < give_up:
            time.sleep(0.02)
        assert not is_listening(url)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read the model: .*mine.gguf"),
        (b"<html>", "mine.gguf is not a GGUF file"),
        (
            b"GGUF\3\0\0\0",
            "(?s)Could not load .*mine.gguf.*failed to load model.*Check that the file is whole",
        ),
    ],
    ids=["missing", "foreign", "cut short"],
)
def test_a_bad_file_is_bad_input(tmp_path, capfd, content, message):
    if content:
        (tmp_path / "mine.gguf").write_bytes(content)
    with pytest.raises(InputError, match=message), serve("mine.gguf", quiet):
        pass
    assert capfd.readouterr() == ("", "")


def test_a_model_is_checked_without_being_fetched_or_started(tiny, tmp_path):
    check_servable("")
    check_servable(str(tiny))
    with pytest.raises(InputError, match=r"absent\.gguf"):
        check_servable("absent.gguf")
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra_gives_the_install_command(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(InputError, match=r"xllamacpp.*pip install"), serve(str(tiny), quiet):
        pass


def test_importing_the_server_loads_nothing_heavy():
    script = "import sys, fire_tui.providers.local.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"aiohttp", "gguf", "numpy", "xllamacpp"} & set(loaded)


@pytest.mark.parametrize(
    ("cores", "quota", "expected"),
    [(1, "max 100000", 1), (4, "max 100000", 3), (64, "max 100000", 8), (64, "300000 100000", 2)],
)
def test_a_core_is_left_free(tmp_path, monkeypatch, cores, quota, expected):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr("fire_tui.providers.local.server._CONTAINER_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    assert thread_count() == expected


@pytest.mark.slow
def test_the_default_model_answers_in_both_languages():
    with serve("", quiet) as url:
        english = ask(url, "What is the capital of France?", max_tokens=30)
        chinese = ask(url, "中国的首都是哪个城市？", max_tokens=30)
    assert english["model"] == DEFAULT_MODEL
    assert english["choices"][0]["finish_reason"] == "stop"
    assert "Paris" in english["choices"][0]["message"]["content"]
    assert "北京" in chinese["choices"][0]["message"]["content"]


@pytest.mark.slow
def test_the_default_model_calls_a_tool_and_reads_its_result():
    item = {
        "id": "q0",
        "question": "What is the balance of account A-1?",
        "answer": "120",
        "tools": [BALANCE],
    }
    fire_tui.evaluate(write_items([item]), "local", out="out", temperature=0)
    verdict, transcript = stored()["q0"]
    assert verdict.score == 100 and ("tool", '{"balance":120}', []) in transcript

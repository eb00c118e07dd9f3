"""A run's folder is held, copied, moved, deleted or filled while the run goes on."""

import os
import resource
import shutil
import sqlite3
import stat
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import fire_tui
from benchmarks import process as measured
from benchmarks.terminal import Terminal
from fire_tui.core.errors import InputError
from fire_tui.core.types import Reply
from fire_tui.store import saver
from fire_tui.store.calls import Call, ReplyKey
from fire_tui.store.filesystem import is_running
from fire_tui.store.log import CHECKPOINTING
from fire_tui.store.overflow import OVERFLOW
from tests.command import COMMAND, evaluate, finish, fire, run_arguments, start, wait_until
from tests.items import choice_item, choices, rubric_item, write_items
from tests.server import Gate, by_number
from tests.store.saved_runs import item
from tests.stored import count_calls


@pytest.fixture(params=["wal", pytest.param("rollback", marks=pytest.mark.slow)])
def journal(request, monkeypatch):
    monkeypatch.setenv("FIRE_TUI_JOURNAL", request.param)


@pytest.fixture
def rollback(monkeypatch):
    monkeypatch.setenv("FIRE_TUI_JOURNAL", "rollback")
    # A priced call is stored when it is sent too, and that row is then taken back.
    Path("fire.toml").write_text('[models."vllm/m"]\nprice = { input = 1, output = 2 }')


@contextmanager
def holding(begin="BEGIN"):
    """From another process, since one process's locks on a file go when it closes any handle of it."""
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=60); db.execute(sys.argv[2]);"
        "db.execute('SELECT count(*) FROM calls').fetchall(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, "out/run.db", begin], **pipes) as reader:
        reader.stdout.readline()
        try:
            yield
        finally:
            reader.kill()


def rows_in(path, table="calls"):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def started(serve, count, *options, answer=by_number, first=0, suite=None, **popen):
    """A run that has had its `first` replies, and waits for four more until the gate is opened."""
    gate = Gate(answer, lets_through=first)
    server = serve(gate)
    process = start(*run_arguments(server, suite or choices(count), "--concurrency", 4, *options), **popen)
    wait_until(lambda: gate.waiting >= 4)
    return process, server, gate


def files(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != "run.lock")


# A reader on a network folder


@pytest.mark.slow
def test_models_and_judges_go_on_while_a_reader_holds_the_run(serve, rollback):
    suite = write_items((rubric_item if number % 2 else choice_item)(number) for number in range(40))
    options = ("--judge", "vllm/judge")
    unheld = evaluate(serve(), suite, *options)
    shutil.rmtree("out")
    process, server, gate = started(serve, 0, *options, suite=suite)
    with holding():
        gate.open()
        wait_until(lambda: server.delivered.total() == 60)
    assert (finish(process).json, len(server.calls)) == (unheld.json, 60)
    assert (files(), rows_in("out/run.db"), rows_in("out/run.db", "verdicts")) == (["run.db"], 60, 40)


@pytest.mark.slow
def test_a_run_ends_though_the_reader_never_lets_go(serve, rollback):
    options = ("--precision", 9)
    unheld = evaluate(first := serve(), choices(150), *options)
    shutil.rmtree("out")
    process, server, gate = started(serve, 150, *options)
    with holding():
        gate.open()
        ended = finish(process)
        assert (ended.code, ended.json, len(server.calls)) == (0, unheld.json, len(first.calls))
        assert "still holds run.db" in ended.err
        assert fire("view", "out", "--json").json == unheld.json
    assert fire("view", "out", "--json").json == unheld.json
    assert (files(), rows_in("out/run.db")) == (["run.db"], len(server.calls))


def test_a_kill_while_it_is_held_loses_nothing(serve, rollback):
    process, server, gate = started(serve, 40)
    with holding():
        gate.lets_through = 20
        wait_until(lambda: len(server.calls) == 24)
        process.kill()
        finish(process)
    assert rows_in(f"out/{OVERFLOW}", "calls WHERE state = 'answered'") == 20
    gate.open()
    assert (fire("resume", "out", "--json").result["score"], len(server.calls)) == (75, 44)


def test_a_program_that_writes_does_not_hold_up_a_local_run_either(serve):
    process, server, gate = started(serve, 40)
    with holding("BEGIN IMMEDIATE"):
        gate.open()
        wait_until(lambda: server.delivered.total() == 40)
    assert (finish(process).result["score"], rows_in("out/run.db"), files()) == (75, 40, ["run.db"])


# A file without its log


@pytest.mark.slow
def test_the_file_alone_says_that_its_log_is_missing(serve):
    process, server, gate = started(serve, 40, first=20)
    wait_until(lambda: len(server.calls) == 24)
    process.kill()
    finish(process)
    for copy in ("alone", "reunited"):
        Path(copy).mkdir()
        shutil.copy("out/run.db", copy)
    for command in ("view", "export", "resume"):
        ended = fire(command, "reunited")
        assert (ended.code, "is missing its log, run.db-wal" in ended.err) == (2, True)
    shutil.copy("out/run.db-wal", "reunited")
    assert count_calls("answered", "reunited") == 20
    # Any program that opens the whole folder moves the log into the file, which is then complete.
    assert (rows_in("out/run.db"), Path("out/run.db-wal").exists(), count_calls("answered")) == (
        20,
        False,
        20,
    )
    gate.open()
    assert fire("resume", "alone", "--without-log", "--json").result["score"] == 75
    assert (len(server.calls), count_calls("answered", "alone")) == (64, 40)


def test_it_says_so_after_any_checkpoint_but_not_once_the_run_is_closed(make_run, monkeypatch):
    monkeypatch.setattr(saver, "_LOG_BYTES", 0)
    store = make_run([item("a")], {}).store
    Path("copy").mkdir()
    for _ in range(3):
        store.add_call(ReplyKey(0, "m", 0), Call("model", "m", Reply("So.")))
        store.flush()
        subprocess.run(["cp", store.folder / "run.db", "copy"], check=True)
        with pytest.raises(InputError, match="missing its log"):
            count_calls("answered", "copy")
    store.close()
    shutil.copy(store.folder / "run.db", "copy")
    assert count_calls("answered", "copy") == 3


def test_a_kill_during_a_checkpoint_is_not_taken_for_a_lost_log(serve):
    script = "import os; from fire_tui.store import log, writer; from fire_tui.cli import main;"
    script += "log.clear_mark = lambda _: os.kill(os.getpid(), 9); main.main()"
    subprocess.run([sys.executable, "-c", script, *run_arguments(serve(), choices(4))])
    assert CHECKPOINTING in files()
    assert fire("view", "out", "--json").result["scored"] == 0
    assert (fire("resume", "out", "--json").result["score"], files()) == (75, ["run.db"])


# A folder that goes


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it is rescued, as a deleted one is")
def test_a_renamed_folder_is_followed_and_its_old_name_left_alone(serve, journal):
    process, server, gate = started(serve, 40, first=10)
    Path("out").rename("moved")
    other = evaluate(serve(), choices(8, "other.jsonl"))
    gate.open()
    ended = finish(process)
    assert (ended.code, ended.result["score"], ended.json["run"]) == (0, 75, str(Path("moved").resolve()))
    assert (files("moved"), count_calls("answered", "moved"), len(server.calls)) == (["run.db"], 40, 40)
    assert fire("view", "out", "--json").json == other.json


@pytest.mark.parametrize("delete", [shutil.rmtree, lambda folder: Path(folder, "run.db").unlink()])
@pytest.mark.slow
def test_a_deleted_run_stops_and_is_rescued(serve, journal, delete):
    process, server, gate = started(serve, 60, first=10)
    delete("out")
    wait_until(Path("out-rescued/run.db").exists)
    gate.open()
    ended = finish(process)
    assert (ended.code, "was deleted" in ended.err, "out-rescued\n" in ended.err) == (3, True, True)
    assert ended.result["scored"] == count_calls("answered", "out-rescued") == len(server.calls) == 14
    assert (fire("resume", "out-rescued", "--json").result["score"], len(server.calls)) == (75, 60)


# A full disk


def long_reply(call):
    return "x " * 100_000 + "\n" + by_number(call)


@pytest.mark.parametrize("limit", [3 << 20, 20 << 20])
def test_long_replies_are_bought_only_where_they_fit(serve, journal, limit):
    server = serve(long_reply, latency=0.05)
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}
    ended = evaluate(server, choices(300), "--concurrency", 128, **limited)
    assert (ended.code, "cannot be written" in ended.err) == (3, True)
    assert 0 < ended.result["scored"] == count_calls("answered") == len(server.calls)


def test_replies_that_cannot_be_stored_are_not_shown(serve):
    def answer(call):
        return "x " * 1_000_000 * (call.attempt == 1 and len(server.calls) > 8) + "\n" + by_number(call)

    server = serve(answer)
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))}
    ended = evaluate(server, choices(30), "--concurrency", 1, **limited)
    assert (ended.code, count_calls("answered")) == (3, 8) and len(server.calls) > 8
    assert ended.json["results"] == fire("view", "out", "--json").json["results"]


@pytest.mark.slow
def test_a_disk_that_another_program_fills_keeps_every_reply_in_flight(serve):
    Path("disk").mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=100m none disk && "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("this system lets a test mount no small disk of its own")
    server = serve(gate := Gate(long_reply))
    arguments = run_arguments(server, choices(300), "--concurrency", 128, "--out", "disk/out")
    script = '"$@" & read _; cat /dev/zero > disk/filler; touch full; wait; cp -r disk/out out'
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen(
        [*mount, "sh", "-c", script, "sh", *COMMAND, *map(str, arguments)], text=True, **pipes
    )
    wait_until(lambda: gate.waiting == 128)
    print(file=process.stdin, flush=True)
    wait_until(Path("full").exists)
    gate.open()
    ended = finish(process)
    assert "cannot be written" in ended.err
    assert 128 <= ended.result["scored"] == count_calls("answered") == len(server.calls) < 300


# Who is taken for a writer


def test_readers_do_not_take_each_other_for_a_writer(serve):
    evaluate(serve(), choices(4))
    with ThreadPoolExecutor(4) as readers:
        assert not any(readers.map(is_running, [Path("out")] * 4000))


def test_a_run_whose_dashboard_is_left_open_is_complete(serve):
    arguments = ["run", choices(4), "-m", "vllm/m", "--url", serve().url, "--out", "out"]
    with Terminal(Path.cwd(), *arguments) as terminal:
        terminal.wait_for("● complete")
        assert fire("runs", "--json").json[0]["status"] == "complete"


# Memory


@pytest.mark.slow
def test_long_prompts_are_held_only_while_they_are_in_flight(serve):
    def peak(count):
        rows = (choice_item(number) | {"context": "word " * 100_000} for number in range(count))
        arguments = run_arguments(serve(), write_items(rows), "--concurrency", 4, "--out", count)
        ended = measured.run([*COMMAND, *arguments], Path.cwd(), {"PYTHONPATH": str(measured.ROOT)})
        assert ended.code == 0
        return ended.peak_megabytes

    # The hundred more items take 100 MB as they are stored.
    assert peak(140) - peak(40) < 40


# Privacy


def modes(serve, out):
    """Of the folder, and of the files that it has during the run."""
    found = {}
    server = serve(lambda _: found.update({path.name: mode(path) for path in Path(out).iterdir()}) or "A")
    before = os.umask(0o002)
    try:
        fire_tui.evaluate(choices(1), "vllm/m", url=server.url, out=out)
    finally:
        os.umask(before)
    assert len(found) >= 4
    return mode(Path(out)), set(found.values())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode) & 0o777


def test_a_run_is_private(serve, journal):
    assert modes(serve, "new/out") == (0o700, {0o600})
    Path("made").mkdir()
    Path("made").chmod(0o755)
    assert modes(serve, "made") == (0o755, {0o600})
    assert mode(fire_tui.evaluate(choices(1), "vllm/m", url=serve().url).folder) == 0o700


def test_but_not_in_a_groups_folder(serve):
    Path("team").mkdir()
    Path("team").chmod(0o2775)
    assert modes(serve, "team/out") == (0o775, {0o664})


def test_nor_under_a_default_acl(serve):
    Path("team").mkdir()
    owner, group, others = (1, 7), (4, 7), (32, 0)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry, -1) for entry in (owner, group, others))
    try:
        os.setxattr("team", "system.posix_acl_default", acl)
    except (AttributeError, OSError):
        pytest.skip("this file system has no ACLs")
    assert modes(serve, "team/out") == (0o770, {0o660})

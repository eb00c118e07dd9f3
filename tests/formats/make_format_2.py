"""Made format-2/format-2.tar.xz, on Linux: python -m tests.formats.make_format_2

Every run is written by real commands, as processes, against mock servers. The archive stands for the runs
that users hold, so once format 2 is released it is never made again by later code. The items, the replies
and the reviews are model-written.
"""

import asyncio
import json
import os
import shutil
import signal
import tarfile
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from tests.batch_server import Batch, BatchServer
from tests.command import finish, fire, start, wait_until
from tests.items import choice_item, rubric_item, write_items
from tests.server import Say, Server, by_number
from tests.solvers.agents import BALANCE, TRANSFER, tool_item
from tests.stored import count_calls

ARCHIVE = Path(__file__).with_name("format-2") / "format-2.tar.xz"
# A run keeps the whole path of its items. This one names no folder of the machine that made it.
ITEMS = "/proc/self/cwd/desk.jsonl"
PRICES = "".join(
    f'[models."{name}"]\nprice = {{ input = 100, output = 400 }}\n'
    for name in ("vllm/m", "vllm/judge", "openai/m")
)
TALK = [
    {"question": "Question 2. What is 5% of 2,000?", "answer": "100"},
    {"question": "And over two years?", "answer": "200"},
]
REVIEWS = """id,action,value,reviewer,reason
q0,gold,B,first,The key is wrong
q1,exclude,,first,It is ambiguous
q2,overrule,wrong,second,A lucky guess
q3,exclude,,second,A slip
q3,note,,second,It is sound after all
q4,gold,B,first,The key is wrong
q6,overrule,5,second,The judge was harsh
"""


def agent(call):
    """It depends on the request alone. The stored runs were made with these replies."""
    replies = sum(message["role"] == "assistant" for message in call.body["messages"])
    if call.number == 2:
        return ["Answer: 100", "Answer: 210"][replies]
    steps = [("balance", {"account": "A-1"}), ("transfer", {"amount": 120})]
    if replies < len(steps):
        return Say(calls=[steps[replies]])
    return f"Answer: {json.loads(call.results[0])['balance']}"


def holding(answer, is_held):
    async def answer_or_hang(call):
        if is_held(call):
            await asyncio.Event().wait()
        return answer(call)

    return answer_or_hang


def run(server, *more):
    return "run", ITEMS, "-m", "vllm/m", "--url", server.url, "--max-tokens", 100, "--out", "run", *more


def kill_when(condition, arguments):
    process = start(*arguments)
    try:
        wait_until(condition)
    finally:
        process.kill()
    finish(process)


def has(count, state="answered"):
    return Path("run/run.db").exists() and count_calls(state, "run") == count


def episodes():
    """One episode has ended. A kill cut another after its first tool, and a conversation after one turn."""
    rules = {"tools": [BALANCE, TRANSFER], "must_call": [{"name": "transfer", "arguments": {"amount": 120}}]}
    write_items([tool_item(0, **rules), tool_item(1, **rules), {"id": "q2", "turns": TALK}], ITEMS)
    with closing(Server(holding(agent, lambda call: call.number and call.attempt > 1))) as server:
        kill_when(
            lambda: has(8) and has(2, "submitted") and '"correct"' in fire("export", "run").out,
            run(server, "--budget", 50),
        )


def batch():
    """Three were answered live, and the user quit while the other nine were in a batch."""
    write_items(map(choice_item, range(12)), ITEMS)
    with closing(BatchServer()) as provider:
        provider.ending = lambda _: None
        options = "--max-tokens", 100, "--budget", 5, "--batch", "--out", "run"
        process = start("run", ITEMS, *provider.model_options("openai"), *options)
        wait_until(lambda: "poll" in provider.steps)
        process.send_signal(signal.SIGINT)
        assert finish(process).code == 130
        (made,), (file,) = provider.created, provider.files.values()
        held = {name: getattr(made, name) for name in ("id", "shape", "path", "lines", "order")}
        Path("provider.json").write_text(json.dumps({"batch": held, "file": file | {"content": ""}}))


def restore_batch(provider):
    """Gives a new mock provider the batch that `batch` left at its own."""
    held = json.loads(Path("provider.json").read_text())
    provider.files[held["file"]["id"]] = held["file"]
    provider.batches[held["batch"]["id"]] = Batch(**held["batch"])
    for _ in range(2):  # The ids that those two took.
        next(provider._ids)


def reviewed():
    """It has every kind of entry. The item q4 was corrected before its reply came, and still has none."""
    write_items([*map(choice_item, range(6)), rubric_item(6)], ITEMS)
    with closing(Server(holding(by_number, lambda call: call.number == 4))) as server:
        kill_when(
            lambda: has(7) and fire("export", "run").out.count('"pending"') == 0,
            run(server, "--judge", "vllm/judge"),
        )
    Path("reviews.csv").write_text(REVIEWS)
    assert fire("review", "run", "--apply", "reviews.csv").code == 0
    assert fire("review", "run", "--undo", 4, "--reviewer", "second").code == 0


def reusing():
    """It has copied four replies of an earlier run, and its server was down before it could take them."""
    write_items(map(choice_item, range(4)), ITEMS)
    with closing(Server()) as server:
        assert fire(*run(server)).code == 0
        Path("run").rename("earlier")
        write_items(map(choice_item, range(6)), ITEMS)
        server.down()
        assert fire(*run(server, "--reuse", "earlier", "--same-model", "--outage-wait", 0)).code == 3
    shutil.rmtree("earlier")


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    ARCHIVE.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as root, tarfile.open(ARCHIVE, "w:xz") as archive:
        os.environ["FIRE_TUI_CACHE"] = root
        for make in (episodes, batch, reviewed, reusing):
            (folder := Path(root, make.__name__)).mkdir()
            with chdir(folder):
                Path("fire.toml").write_text(PRICES)
                make()
            for path in sorted(
                (*folder.glob("run/run.db"), *folder.glob("run/*-wal"), *folder.glob("*.json"))
            ):
                assert root.encode() not in path.read_bytes(), path
                archive.add(path, path.relative_to(root).as_posix(), filter=anonymous)


if __name__ == "__main__":
    main()

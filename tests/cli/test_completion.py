import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from fire_tui.cli.completion import VARIABLE, add_completers
from fire_tui.cli.main import fire_tui
from tests.command import COMMAND


def offered(line):
    """The words offered at the end of the line; <file> and <dir> leave it to the shell."""
    add_completers(fire_tui)
    *before, typed = line.split(" ")
    found = ShellComplete(fire_tui, {}, "fire-tui", VARIABLE).get_completions(before, typed)
    return [each.value if each.type == "plain" else f"<{each.type}>" for each in found]


def add_run(folder):
    Path(folder).mkdir(parents=True)
    Path(folder, "run.db").touch()


@pytest.fixture(autouse=True)
def project(isolated):
    Path("fire.toml").write_text('[models.desk]\nmodel = "vllm/m"\n[models."a; b"]\nmodel = "vllm/m"\n')
    Path("other.toml").write_text('[models.deputy]\nmodel = "vllm/m"\n')
    Path("broken.toml").write_text("[models")
    Path("stress.csv").touch()
    add_run("runs/first")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("res", ["resume"]),
        ("run fire-", ["fire-exam", "fire-scene"]),
        ("run starter dia", ["dianjin"]),
        ("data check st", ["starter", "stress.csv"]),
        ("run ../", ["<file>"]),
        ("run starter -m de", ["desk", "deepseek/"]),
        ("run starter --config other.toml --judge dep", ["deputy"]),
        ("run starter --config broken.toml -m lo", ["local"]),
        ("run starter -m a", ["anthropic/", "ark/", "azure/"]),
        ("run starter -m vl", ["vllm/", "vllm/NAME"]),
        ("run starter -m vllm/Qw", []),
        ("run starter --reasoning m", ["medium", "max"]),
        ("resume ", ["runs/first"]),
        ("compare runs/first r", ["runs/first"]),
        ("report ../", ["<dir>"]),
        ("train sft x --base ", ["<file>"]),
    ],
)
def test_what_tab_offers(line, words):
    assert offered(line) == words


def test_a_run_whose_name_needs_quotes_is_left_to_the_shell():
    add_run("runs/first try")
    assert offered("view runs/f") == ["<dir>"]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_each_shell_gets_its_own_script(shell):
    assert f"{VARIABLE}={shell}_complete" in CliRunner().invoke(fire_tui, ["completion", shell]).output


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_through_the_script():
    program = Path("fire-tui").resolve()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    script = """
        eval "$(fire-tui completion bash)"
        COMP_WORDS=(fire-tui run starter -m de) COMP_CWORD=4
        _fire_tui_completion fire-tui
        echo "${COMPREPLY[@]}"
    """
    env = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    ended = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True, check=True)
    assert ended.stdout == "desk deepseek/\n"

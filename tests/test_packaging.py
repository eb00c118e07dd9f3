import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import tomli

ROOT = Path(__file__).resolve().parents[1]
INSTALLED_AS = {
    "fire_tui": "fire_tui",
    **{name: f"fire_tui/{name}" for name in ("providers", "scorers", "suites")},
}


def source_files():
    """The path that each file of the source should have in the wheel."""
    return {
        f"{target}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, target in INSTALLED_AS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and not path.is_symlink() and "__pycache__" not in path.parts
    }


def test_every_package_is_listed():
    listed = tomli.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {name.rpartition("/")[0].replace("/", ".") for name in source_files()}


@pytest.fixture
def clone():
    ignored = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, "clone", symlinks=True, ignore=ignored)
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], [*who, "commit", "-qm", "Copy"]):
        subprocess.run(["git", "-C", "clone", *arguments], check=True)
    return Path("clone").resolve()


def install_and_run(requirement, server):
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", requirement], check=True)
    command = ["env/bin/fire-tui", "run", "starter", "-m", "vllm/m", "--url", server.url, "--json"]
    (result,) = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["results"]
    assert (result["status"], len(result["cells"]), len(result["exams"])) == ("complete", 32, 14)


@pytest.mark.slow
def test_the_wheel_holds_the_whole_source_and_runs(clone, serve):
    subprocess.run(
        [sys.executable, "-m", "build", "-o", "dist", clone], check=True, stdout=subprocess.DEVNULL
    )
    (wheel,) = Path("dist").glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name} == source_files()
    install_and_run(wheel, serve(lambda call: "Answer: A"))


@pytest.mark.slow
def test_it_installs_from_a_git_address(clone, serve):
    pages = [(ROOT / name).read_text("utf-8") for name in ("README.md", "README.zh.md", "docs/tutorial.md")]
    (shown,) = {re.search(r'pip install "(fire-tui.*)"', page)[1] for page in pages}
    install_and_run(
        shown.replace("REPOSITORY_URL", f"file://localhost{clone}"), serve(lambda call: "Answer: A")
    )
    subprocess.run(["env/bin/python", "-c", "import xllamacpp"], check=True)

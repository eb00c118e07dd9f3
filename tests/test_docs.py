import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

from fire_tui.cli.main import fire_tui

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def relative_links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_every_relative_link_resolves(page):
    for name, anchor in relative_links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = {ROOT / name for name, _ in relative_links(ROOT / "README.md")}
    assert {*ROOT.glob("docs/**/*.md"), ROOT / "README.zh.md"} <= linked


@every_page
def test_no_page_installs_our_name_from_an_index(page):
    assert not re.search(
        r"""pip install [-\w ]*?["']?fire-tui(\[[\w,]+\])?(?![\[\w]| @)""", page.read_text("utf-8")
    )


@every_page
def test_examples_use_commands_and_options_that_exist(page):
    scripts = re.findall(r"(?ms)^```sh$(.*?)^```", page.read_text(encoding="utf-8"))
    lines = re.findall(r"(?m)^fire-tui (.*?)(?: \| .*)?$", "".join(scripts).replace("\\\n", ""))
    for line in lines + re.findall(r"`fire-tui ([a-z][^`]*)`", prose(page)):
        words, command = shlex.split(line, comments=True), fire_tui
        while words and isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        known = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
        assert {word for word in words if re.fullmatch(r"--?[a-z-]+", word)} <= known | {"--help"}, line


def test_contributing_names_files_that_exist():
    files = [
        path.as_posix()
        for folder in ("fire_tui", "providers", "scorers", "suites", "tests", "docs")
        for path in (ROOT / folder).rglob("*")
    ]
    names = re.findall(r"`([\w/]+(?:\.py|\.sql|/\w+\.toml))`", prose(ROOT / "CONTRIBUTING.md"))
    assert [name for name in names if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_commands.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "Run python docs/make_commands.py"


@pytest.mark.parametrize(
    "name",
    [
        "fire_tui.core.protocols:Suite",
        "fire_tui.providers.hosts:Host",
        "fire_tui.providers.dialect:Dialect",
        "fire_tui.providers.route:Route",
        "fire_tui.scorers.verdicts:compared",
        "fire_tui.training.data:load_training_data",
        "fire_tui.training.guard:refuse_benchmarks",
    ],
)
def test_names_that_released_docs_give_stay_where_they_were(name):
    assert pkgutil.resolve_name(name).__module__ == name.split(":")[0]

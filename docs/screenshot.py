"""Draws the manual's pictures from real runs: a run's dashboard, or the top of a report.

    python docs/screenshot.py RUN_FOLDER
    python docs/screenshot.py runs/first --to docs/tutorial-dashboard.png
    python docs/screenshot.py report.html --to docs/tutorial-report.png

A dashboard needs rsvg-convert (Debian: librsvg2-bin) and the DejaVu Sans Mono font. A report needs chromium.
"""

import argparse
import asyncio
import os
import subprocess
from collections.abc import Iterator
from html import escape
from pathlib import Path

from rich.cells import cell_len
from textual.app import App

from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import RunReader
from fire_tui.ui.dashboard.app import Dashboard

SIZE = 135, 38
_WIDTH, _HEIGHT, _MARGIN = 12, 24, 12  # pixels
# Drawn as shapes, since a font's blocks leave seams: the share of the cell that each fills from below.
_BLOCKS = {block: (eighths + 1) / 8 for eighths, block in enumerate("▁▂▃▄▅▆▇█")}


def save_picture(app: App[None], path: Path) -> None:
    """Each character gets its own cell, as in a terminal; Textual's export drifts with the font."""
    width, height = app.size.width * _WIDTH + 2 * _MARGIN, app.size.height * _HEIGHT + 2 * _MARGIN
    grounds, marks = zip(*_shapes(app), strict=True)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-size="20" '
        'font-family="DejaVu Sans Mono, monospace" shape-rendering="crispEdges">'
        f'<rect width="100%" height="100%" fill="{app.current_theme.background}"/>'
        f"{''.join(grounds + marks)}</svg>"
    )
    subprocess.run(["rsvg-convert", "--output", str(path)], input=svg.encode(), check=True)


def _shapes(app: App[None]) -> Iterator[tuple[str, str]]:
    """The background and the characters of each run of one style."""
    for row, strip in enumerate(app.screen._compositor.render_strips()):
        x, y = _MARGIN, _MARGIN + row * _HEIGHT
        for text, style, _ in strip:
            ink = style.color.get_truecolor().hex if style and style.color else "none"
            paper = style.bgcolor.get_truecolor().hex if style and style.bgcolor else "none"
            weight = "bold" if style and style.bold else "normal"
            ground, marks = _box(x, y, cell_len(text), 1, paper), ""
            for character in text:
                if character in _BLOCKS:
                    marks += _box(x, y, 1, _BLOCKS[character], ink)
                elif character != " ":
                    marks += f'<text x="{x}" y="{y + 19}">{escape(character)}</text>'
                x += cell_len(character) * _WIDTH
            yield ground, f'<g fill="{ink}" font-weight="{weight}">{marks}</g>'


def _box(x: int, y: int, cells: int, share: float, colour: str) -> str:
    height = share * _HEIGHT
    top = y + _HEIGHT - height
    return f'<rect x="{x}" y="{top}" width="{cells * _WIDTH}" height="{height}" fill="{colour}"/>'


def save_report(page: Path, path: Path) -> None:
    offline = [
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    picture = ["--hide-scrollbars", "--window-size=1000,900", f"--screenshot={path.resolve()}"]
    command = ["chromium", "--headless", "--no-sandbox", *offline, *picture, page.resolve().as_uri()]
    subprocess.run(command, check=True, capture_output=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--to", type=Path, default=Path(__file__).with_name("dashboard.png"))
    arguments = parser.parse_args()
    if arguments.source.suffix == ".html":
        save_report(arguments.source, arguments.to)
        return
    os.environ.pop("NO_COLOR", None)
    os.environ.update(COLORTERM="truecolor", FIRE_TUI_LANGUAGE="en")
    with RunReader(arguments.source) as store:
        async with Dashboard([StoredRun(store)]).run_test(size=SIZE) as pilot:
            await pilot.pause(0.5)
            save_picture(pilot.app, arguments.to)


if __name__ == "__main__":
    asyncio.run(main())

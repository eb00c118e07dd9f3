"""Reading the dashboard as a user would."""

import asyncio

from textual.events import Key


def shown(app):
    """The screen's lines, with runs of spaces closed up."""
    with app._context():
        strips = app.screen._compositor.render_strips()
    return "\n".join(" ".join(strip.text.split()) for strip in strips)


async def until(condition):
    async with asyncio.timeout(120):  # only so that a failing test ends
        while not condition():
            await asyncio.sleep(0.01)


async def sees(pilot, *parts):
    try:
        await until(lambda: all(part in shown(pilot.app) for part in parts))
    except TimeoutError:
        raise AssertionError(f"{parts} never showed together on\n{shown(pilot.app)}") from None


def type_ahead(app, text):
    """All at once, as a slow connection delivers keys. Pilot waits after each."""
    for letter in text:
        app.post_message(Key("slash" if letter == "/" else letter, letter))

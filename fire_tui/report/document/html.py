"""Blocks as one HTML page that makes no request. Text is escaped unless `tag` made it."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from html import escape
from pathlib import Path

from fire_tui.core.text import printable
from fire_tui.core.types import Language
from fire_tui.report.document.appendix import Entries, Entry, Message
from fire_tui.report.document.blocks import (
    Block,
    Bullets,
    Cell,
    Contents,
    Facts,
    Group,
    Heading,
    Key,
    Table,
    Text,
)
from fire_tui.report.document.plot import Plot

_HERE = Path(__file__).parent
_LONG_TABLE = 16  # with more rows, it may break between pages


class Markup(str):
    __slots__ = ()


def tag(name: str, style: str = "", *content: str, **attributes: object) -> Markup:
    """`style` is its class. An attribute that is empty is left out."""
    start = f'{name} class="{escape(style)}"' if style else name
    for key, value in attributes.items():
        if value != "":
            start += f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
    if name in ("meta", "input", "br"):
        return Markup(f"<{start}>")
    inner = "".join([each if type(each) is Markup else escape(each, quote=False) for each in content])
    return Markup(f"<{start}>{inner}</{name}>")


def page(title: str, blocks: Iterable[Block], language: Language) -> str:
    style, script = ((_HERE / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; "
        f"script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    )
    head = (
        tag("meta", charset="utf-8"),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", "", title),
        tag("style", "", Markup(style)),
    )
    body = tag("main", "", *_blocks(blocks)), tag("script", "", Markup(script))
    whole = tag(
        "html", "", tag("head", "", *head), tag("body", "", *body), lang={"zh": "zh-Hans"}.get(language, "en")
    )
    return printable(f"<!DOCTYPE html>\n{whole}\n")


def _blocks(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        yield from (*_block(block), "\n")


def _block(block: Block) -> Iterator[Markup]:
    match block:
        case Group():
            yield tag("section", block.style, _if("h4", block.caption), *_blocks(block.blocks))
        case Heading():
            yield tag(f"h{block.level}", "", _if("span", block.number), block.text, id=block.anchor)
        case Text():
            yield tag("p", block.style, block.text)
        case Bullets():
            yield tag("ul", block.style, *(tag("li", "", line) for line in block.lines))
        case Facts():
            yield _facts(block.rows, block.style)
        case Contents():
            links = (
                tag("a", "", f"{each.number} {each.text}", href=f"#{each.anchor}") for each in block.headings
            )
            yield tag("nav", "", *links)
        case Key():
            shades = (tag("span", f"s{at}", label) for at, label in enumerate(block.labels))
            yield tag("p", "note key", *shades, tag("br"), block.text)
        case Table():
            yield _table(block)
        case Plot():
            yield tag("figure", "", tag("figcaption", "", block.title), _svg(block))
        case Entries():
            yield from _entries(block)


def _if(name: str, text: str, style: str = "") -> str:
    return text and tag(name, style, text)


def _facts(rows: Sequence[tuple[str, str]], style: str = "") -> Markup:
    pairs = (tag("div", "", tag("dt", "", name), tag("dd", "", value)) for name, value in rows)
    return tag("dl", style, *pairs) if rows else Markup()


def _table(table: Table) -> Markup:
    head = tag("tr", "", *(tag("th", each.style, each.text, scope="col") for each in table.headings))
    rows = (
        tag(
            "tr",
            "",
            tag("th", name.style, *_cell(name), scope="row"),
            *(tag("td", each.style, *_cell(each), title=each.hint) for each in cells),
        )
        for name, *cells in table.rows
    )
    inner = tag("table", "", _if("caption", table.caption), tag("thead", "", head), tag("tbody", "", *rows))
    return tag("div", f"table {table.style}" + " long" * (len(table.rows) > _LONG_TABLE), inner)


def _cell(cell: Cell) -> Iterator[str]:
    yield _if("span", cell.text)
    if cell.small:
        yield from (" ", tag("small", "", cell.small))
    yield from (tag("small", "under", line) for line in cell.under)
    yield from _marks(cell.marks)
    if cell.bar:
        low, score, high = cell.bar
        yield Markup(
            f'<div><i style="left:{low:.1f}%;right:{100 - high:.1f}%"></i>'
            f'<b style="left:{score:.1f}%"></b></div>'
        )


def _marks(marks: Iterable[str]) -> Iterator[str]:
    for mark in filter(None, marks):
        yield from (" ", tag("mark", "", mark))


def _svg(plot: Plot) -> Markup:
    def line(style: str, *ends: float) -> Markup:
        return tag("path", style, d="M" + " ".join(f"{each:.1f}" for each in ends))

    def text(style: str, words: str, x: float, y: float, anchor: str = "middle") -> Markup:
        return tag("text", style, words, x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor)

    left, top, right, bottom = plot.frame
    parts = []
    for x, name in plot.strips:
        parts.append(tag("rect", x=x, y=top, width=plot.strip_width, height=bottom - top))
        parts.append(text("tick", name, x + plot.strip_width / 2, bottom + 12))
    for y, name in plot.y_ticks:
        parts += line("grid", left, y, right, y), text("tick", name, left - 4, y + 3, "end")
    for x, name in plot.x_ticks:
        parts += line("", x, bottom, x, bottom + 3), text("tick", name, x, bottom + 12)
    parts.append(line("", left, bottom, right, bottom))
    parts += (line("interval", dot.at[0], dot.ends[0], dot.at[0], dot.ends[1]) for dot in plot.dots)
    parts += (line("leader", *dot.at, *dot.leader) for dot in plot.dots if dot.leader)
    parts += (text("name", dot.name, *dot.name_at, dot.anchor) for dot in plot.dots)
    for dot in plot.dots:
        x, y = (round(each, 1) for each in dot.at)
        parts.append(tag("circle", "front" * dot.on_frontier, tag("title", "", dot.model), cx=x, cy=y, r=3))
    return tag(
        "svg",
        "",
        *parts,
        viewBox=f"0 0 {plot.width} {bottom + plot.margin}",
        role="img",
        aria_label=plot.title,
    )


def _entries(block: Entries) -> Iterator[Markup]:
    def choice(id_: str, every: str, options: Iterable[tuple[object, str]]) -> Markup:
        listed = (tag("option", "", name, value=key) for key, name in (("all", every), *options))
        return tag("select", "", *listed, id=id_, aria_label=every)

    if labels := block.filters:
        yield tag(
            "div",
            "",
            tag("input", id="words", type="search", placeholder=labels.search, aria_label=labels.search),
            choice("result", labels.every_result, enumerate(name for name, _ in block.lists)),
            choice("outcome", labels.every_outcome, labels.outcomes.items()),
            tag("small", id="shown", aria_live="polite"),
            id="filters",
            hidden="hidden",
        )
    style = "item miss" if block.filters else "item"
    listed = (
        tag("details", style, *_entry(each, name), data_result=at, data_outcome=each.outcome)
        for at, (name, entries) in enumerate(block.lists)
        for each in entries
    )
    yield tag("div", "list", *listed)


def _entry(entry: Entry, result: str) -> Iterator[str]:
    place = tag("small", "", f" {result}" + f" · {entry.place}" * bool(entry.place) + " ")
    yield tag(
        "summary",
        "",
        *_marks(entry.marks),
        tag("b", "", f" {entry.id}"),
        place,
        _if("em", entry.answers),
        entry.preview,
    )
    yield _facts(entry.facts)
    for message in entry.messages:
        yield from (_if("h4", message.turn), tag("div", f"step {message.role}", *_message(message)))
    yield "\n"


def _message(message: Message) -> Iterator[str]:
    yield tag("small", "", tag("b", "", message.name), *_marks([message.error]), f" {message.spent}")
    text = _if("p", message.text)
    yield tag("details", "", tag("summary", "", message.preview), text) if message.preview else text
    yield from (tag("p", "call", f"→ {call}") for call in message.calls)
    yield _facts(message.facts)

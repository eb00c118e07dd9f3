"""A reply in one plain spelling, with the way back to its own offsets. Every reader works on this."""

import re
import unicodedata
from functools import lru_cache

from fire_tui.scorers.verdicts import Span

# The traditional forms of the characters in the readers' own words, and in common terms of finance.
_TRADITIONAL = (
    "為为爲为選选項项應应確确錯错誤误對对終终結结論论說说綜综擇择題题當当適适屬属無无沒没會会萬万億亿圓元幣币"
    "歐欧鎊镑個个點点負负損损虧亏減减長长約约於于過过週周兩两貳贰參叁陸陆計计資资訊讯據据數数額额費费價价稅税"
    "潤润們们這这還还與与給给請请問问現现時时間间號号幫帮協协絕绝議议較较從从達达後后則则設设來来準准餘余練练習习風风險险"
    "國国銀银證证貨货務务業业產产債债權权貸贷匯汇監监財财營营銷销購购買买賣卖儲储賬账帳账報报審审場场級级"
)
_SAME_LENGTH = (
    {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) != "，"}
    | str.maketrans(_TRADITIONAL[::2], _TRADITIONAL[1::2])
    | str.maketrans("‐‑‒–﹣‘’ʼ“”「」『』⁄∕✕✖⋅〜", '-----\'\'\'""""""//×××~')
)
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
# A pair of dollar signs is LaTeX's, unless the second starts an amount.
_IN_MATH = r"(?:[^$\n\\]|\\.){1,300}+"
_MATH = re.compile(
    rf"\$(?<![\\$A-Z]\$)((?=[^ ]){_IN_MATH}(?<![ (])|(?= ){_IN_MATH}(?<= ))\$(?![0-9$]|\([0-9])"
)
_TOKEN = re.compile(
    r"(?=[^A-Za-z0-9 .,\n\u4e00-\u9fff]|^ )(?:"
    r"(?P<box>\\(?:boxed|fbox|framebox)\s{0,9}\{|<\|begin_of_box\|>|<answer>)"
    r"|(?P<unbox><\|end_of_box\|>|</answer>)|\\boxed (?P<bare>[^\sa-z$\u200b]\S{0,99}?)(?=[.,]?(?:[\s\u200b]"
    r"|\Z))"
    r"|\\[dtc]?frac(?:\{(?P<above>-?[0-9.]{1,30})\}\{(?P<below>[0-9.]{1,30})\}|(?P<pair>[0-9]{2}))"
    r"|(?P<fraction>\\[dtc]?frac\{)|\^\{(?P<power>[-+−]?[0-9]{1,3})\}"
    r"|(?P<group>\\(?:text(?:bf|it|rm|tt|sf|normal)?|math[a-z]{2,3}|mbox|bm|boldsymbol|underline|emph)\s?\{)"
    r"|(?P<space>\\[ ,;:]|\\q?quad\b|&nbsp;)|(?P<line>\\\\|<br ?/?>)|(?P<caret>(?<=\b10)\*\*(?=-?[0-9]))"
    r"|(?P<bold>\*\*|__|</?(?:b|strong)>)"
    r"|(?P<bullet>^ {0,12}[-*+•] +)|(?P<comma>\{,\}|(?<=[0-9])，(?=[0-9]{3}(?![0-9年])))"
    r"|(?P<drop>\\[()\[\]!]|\$\$|\\(?:left|right|displaystyle|(?:begin|end)\{\w+\*?\})(?![a-z])|&(?==)"
    r"|^ {0,3}(?:#{1,6} (?![-$]?[0-9][0-9,.%]*$)|> )|```\w{0,12}|`|</?(?:[iup]|em|eo[ae])>|<\|\w{1,20}\|>"
    r"|~~[^~\n]{1,200}~~|(?<![\w)%])[*_](?=\S)|(?<=\S)[*_](?![\w($])|\\(?=[%$&#_]))"
    rf"|(?P<command>\\[A-Za-z]+|\\[{{}}])|(?P<brace>\}}\{{|[{{}}])|(?P<raised>[{_SUPERSCRIPTS}]+)"
    r"|(?P<minus>^− |(?<![\w%)—])—(?=[$€£¥]?[0-9]))|(?P<odd>[^ -~\n\u4e00-\u9fff。、]))",
    re.MULTILINE,
)
_FIXED = {"space": " ", "line": "\n", "bullet": "• ", "comma": ",", "drop": "", "minus": "-", "caret": "^"}
_SIGNS = (
    "times:× cdot:× div:÷ approx:≈ sim:~ le:≤ leq:≤ ge:≥ geq:≥ lt:< gt:> pm:± to:→ rightarrow:→ "
    "Rightarrow:→ implies:→ therefore:∴ checkmark:✓ euro:€ pounds:£ yen:¥ textdollar:$ permil:‰"
)
_COMMANDS = dict(pair.split(":") for pair in _SIGNS.split())
_PASSAGE = 4000
_ALREADY_PLAIN = re.compile(r"[$-]?[A-Za-z0-9][A-Za-z0-9 .,%-]{0,200}")


class Normal:
    """Widths, spaces, dashes, Markdown and LaTeX are gone from `text`; bold and boxes are kept as spans.

    A very long reply keeps its start, its end and the passage around its last cue, which bounds the work.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.bold: list[Span] = []
        self.boxes: list[Span] = []
        self.ends_in_a_box = False
        self._pieces: list[str] = []
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._inside: dict[Span, Span] = {}
        for start, end in _passages(source):
            if start:
                self._add("\n\n", start, start)
            self._read(source[start:end], start)
        self.text = "".join(self._pieces)

    def span_in_source(self, span: Span) -> Span:
        return self._starts[span[0]], self._ends[span[1] - 1]

    def with_markup(self, span: Span) -> Span:
        """The span in the source, with the markup at its edges; for a box, all that is inside it."""
        after = self._starts[span[1]] if span[1] < len(self.text) else len(self.source)
        return self._inside.get(span) or (self._ends[span[0] - 1] if span[0] else 0, after)

    def _read(self, passage: str, offset: int) -> None:
        text = _MATH.sub("\u200b\\1\u200b", passage.translate(_SAME_LENGTH))
        opened: list[tuple[str, int, int]] = []  # what each open brace began, here and in the source
        done, bold = 0, None
        for token in _TOKEN.finditer(text):
            start, end = token.span()
            self._copy(text[done:start], offset + done)
            done, kind, here = end, token.lastgroup or "", len(self._starts)
            if kind == "bold":
                if bold is not None and "\n" not in text[bold[1] : start]:
                    self.bold.append((bold[0], here))
                    bold = None
                else:
                    bold = here, end
            elif kind == "bare":
                self._copy(token["bare"], offset + token.start("bare"))
                self._close(("box", here, offset + token.start("bare")), offset + end)
            elif kind in ("box", "group", "fraction") or token[0] == "{":
                apart = kind == "box" and self._pieces and self._pieces[-1][-1].isalnum()
                written = " " if apart else {"fraction": "(", "brace": "{"}.get(kind, "")
                self._add(written, offset + start, offset + end)
                opened.append((kind, len(self._starts), offset + end))
            elif token[0] == "}{" and opened and opened[-1][0] == "fraction":
                self._add(")/(", offset + start, offset + end)
            elif kind in ("brace", "unbox"):
                self._close(opened.pop() if opened else (kind, 0, 0), offset + start)
                if token[0] == "}{":
                    self._add("{", offset + start + 1, offset + end)
                    opened.append((kind, len(self._starts), offset + end))
            else:
                self._add(_spelt(token, kind), offset + start, offset + end)
        self._copy(text[done:], offset + done)
        self.ends_in_a_box = any(kind == "box" and text[at - offset - 1] == "{" for kind, _, at in opened)

    def _close(self, opening: tuple[str, int, int], end: int) -> None:
        kind, here, start = opening
        self._add({"fraction": ")", "brace": "}"}.get(kind, ""), end, end + 1)
        if kind == "box" and here < len(self._starts):
            self.boxes.append((here, len(self._starts)))
            self._inside.setdefault(self.boxes[-1], (start, end))

    def _copy(self, text: str, start: int) -> None:
        if text:
            self._pieces.append(text)
            self._starts += range(start, start + len(text))
            self._ends += range(start + 1, start + len(text) + 1)

    def _add(self, text: str, start: int, end: int) -> None:
        if text:
            self._pieces.append(text)
            self._starts += [start] * len(text)
            self._ends += [end] * len(text)


def plain(text: str) -> str:
    """A gold, an option or a question, spelt as replies are."""
    return (text if _ALREADY_PLAIN.fullmatch(text) else Normal(text).text).strip()


def respelt(text: str) -> str:
    """All of a text with its characters in their plain forms, and nothing else changed."""
    for character in () if text.isascii() else set(text) - {"\n"}:
        if (spelt := _character(character.translate(_SAME_LENGTH))) != character:
            text = text.replace(character, spelt.strip() or spelt)
    return text


def _passages(text: str) -> list[Span]:
    if len(text) <= 3 * _PASSAGE:
        return [(0, len(text))]
    end = len(text) - _PASSAGE
    cue = max(text.rfind(stem, _PASSAGE // 2, end + 10) for stem in ("nswer", "NSWER", "答", "\\boxed"))
    if cue > end - _PASSAGE // 2:
        return [(0, _PASSAGE // 2), (end - _PASSAGE, len(text))]
    around = [(max(_PASSAGE // 2, cue - 500), cue + _PASSAGE // 2)] if cue > 0 else []
    return [(0, _PASSAGE // 2), *around, (end, len(text))]


def _spelt(token: re.Match[str], kind: str) -> str:
    if kind in _FIXED:
        return _FIXED[kind]
    if kind == "odd":
        spelt = _character(token[0])
    elif kind == "command":
        return _COMMANDS.get(token[0][1:], token[0])
    elif kind in ("raised", "power"):
        return "^" + unicodedata.normalize("NFKC", token[kind]).replace("−", "-")
    else:
        spelt = "/".join(token["pair"] or (token["above"], token["below"]))
    # 2½ is 2 1/2, not 21/2.
    return (
        " " + spelt if "/" in spelt and token.string[token.start() - 1 : token.start()].isdigit() else spelt
    )


@lru_cache(maxsize=4096)
def _character(character: str) -> str:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category == "Cf" or character in "\r\ufe0f":
        return ""
    if character.isspace():
        return " "
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category == "So" and "LATIN CAPITAL LETTER" in name:
        return name[-1]
    if "CIRCLED DIGIT" in name:
        return character  # it numbers a statement, and is no figure
    spelt = {"，": ", ", "−": "-"}.get(character) or unicodedata.normalize("NFKC", character)
    return spelt.translate(_SAME_LENGTH) if len(spelt) <= 4 else character

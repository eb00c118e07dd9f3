from hypothesis import given
from hypothesis import strategies as st

from fire_tui.providers.receive import EventParser

LINE = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\n"), max_size=8)
EVENTS = st.lists(st.lists(LINE | st.just("答\u2028案\x85"), min_size=1, max_size=3), max_size=4)
ENDINGS = st.sampled_from(["\n", "\r\n", "\r"])


def parse(chunks):
    parser = EventParser()
    events = [data for chunk in chunks for data in parser.feed(chunk)]
    return events + parser.finish(), parser.stray


@given(EVENTS, ENDINGS, st.booleans(), st.booleans())
def test_a_split_at_any_byte_changes_nothing(events, ending, bom, closed):
    blocks = [ending.join([": ping", "event: x", *(f"data: {line}" for line in lines)]) for lines in events]
    wire = ("\ufeff" * bom + (ending * 2).join(blocks) + ending * 2 * closed).encode()
    expected = (["\n".join(lines).encode() for lines in events], [])
    for cut in range(len(wire) + 1):
        assert parse([wire[:cut], wire[cut:]]) == expected
    assert parse(wire[at : at + 1] for at in range(len(wire))) == expected


PIECES = [b"data:", b"data: x", b"data: x\n\n", b" ", b"\r", b"\n", b"\n\n", b":", b"\xef\xbb\xbf", b""]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_bytes_parse_alike_however_they_arrive(pieces):
    wire = b"".join(pieces)
    assert parse(pieces) == parse([wire]) == parse(wire[at : at + 1] for at in range(len(wire)))


def test_lines_outside_events_are_kept():
    assert parse([b'data:one\n\n{\n "error": 1\n}']) == ([b"one"], [b"{", b' "error": 1', b"}"])

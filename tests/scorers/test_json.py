import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fire_tui.core.types import Item
from tests.scorers.helpers import score


def item(gold, **rules):
    return Item("q", "json", "?", gold, field_rules=rules)


@pytest.mark.parametrize(
    ("gold", "text", "outcome"),
    [
        ({"a": 1}, '```json\n{"a": 2}\n```\nNo:\n```\n{"a": 1}\n```\nNot {"a": 3}.', "correct"),
        ({"a": 1}, 'Not {"a": 2} but {"a": 1}, as {x} shows.', "correct"),
        ({"a": 1}, '{"a": 1}\n```python\nprint(1)\n```', "correct"),
        ({"a": 1}, 'Draft: {"a": \n{"a": 1}', "correct"),
        ({"a": 1}, '{"note": "a `}` and a \\" too", "a": 1}', "correct"),
        ({"a": 1}, '{"note": "```json {\\"a\\": 2}```", "a": 1}', "correct"),
        ({"a": 1}, '{"outer": {"a": 1}}', "correct"),
        ({"a": 1}, '{"outer": {"a": 1}, "b": ', "no_answer"),
        ({"a": 1}, '```json\n{"a": 1}\n```\nNo:\n```json\n{"a": two}\n```', "no_answer"),
        ({"a": 1}, "a is 1", "no_answer"),
        ({"a": {"b": [{"c": 1}]}}, '{"a": {"b": [{"c": 1, "x": 0}], "y": 0}, "z": 0}', "correct"),
        ({"a": [1, 2]}, '{"a": [2, 1]}', "wrong"),
        ({"a": [1, 2]}, '{"a": [1, 2, 3]}', "wrong"),
        ({"a": 36}, '{"a": 36.0}', "correct"),
        ({"a": "3"}, '{"a": 3}', "correct"),
        ({"a": "01"}, '{"a": "1"}', "wrong"),
        ({"a": 1}, '{"a": true}', "wrong"),
        ({"a": False}, '{"a": 0}', "wrong"),
        ({"a": True}, '{"a": "false"}', "wrong"),
        ({"a": False}, '{"a": "false"}', "correct"),
        ({"a": None}, '{"a": null}', "correct"),
        ({"a": None}, '{"b": null}', "wrong"),
        ({"a": 0}, '{"a": null}', "wrong"),
        ({"类别id": "A类(高)"}, '{" 类别ｉｄ": "Ａ 类（高） "}', "correct"),
        ({"a": "not able"}, '{"a": "not  able"}', "correct"),
        ({"a": "not able"}, '{"a": "notable"}', "wrong"),
        ({"a": "是，对", "b": True}, '{“a”：“是，对”，"b": true,}', "correct"),
        ({"a": "x", "b": True}, "{'a': 'x', 'b': True}", "correct"),
    ],
)
def test_matching(gold, text, outcome):
    assert score(item(gold), text).outcome == outcome


def test_the_verdict_names_the_field_and_the_place():
    text = '<think>{"loan": 1}</think> So: {"loan": {"term": 24}}.'
    verdict = score(item({"loan": {"term": 36}}), text)
    assert verdict.reason == "loan.term is 24; the gold is 36."
    assert verdict.extracted == text[slice(*verdict.span)] == '{"loan": {"term": 24}}'


@pytest.mark.parametrize(
    ("gold", "value", "outcome"),
    [
        ("1. 辱骂：说脏话\n2. 威胁：称将上门", "1.威胁: 10:30 称欠 1.5 万 2、辱骂：骂人", "correct"),
        ("1. 辱骂：说脏话\n2. 威胁：称将上门", ["辱骂：骂人", "威胁：上门"], "correct"),
        ("1. 辱骂：说脏话\n2. 威胁：称将上门", "1. 辱骂：骂人。2. 威胁：上门", "correct"),
        ("1. 辱骂：说脏话\n2. 威胁：称将上门", "1. 辱骂：骂人，并威胁", "wrong"),
        ("1. 辱骂：说脏话", "1. 辱骂：骂人\n2. 威胁：上门", "wrong"),
        ("1. 辱骂：说脏话", "1. 辱骂：共骂了 2. 次，即 (1) 开头 (2) 结尾", "correct"),
        ("", "", "correct"),
        ("", "无", "correct"),
        ("无", "", "correct"),
        ("", "1. 辱骂：骂人", "wrong"),
    ],
)
def test_labels_of_a_numbered_list(gold, value, outcome):
    assert score(item({"违规": gold}, 违规="labels"), json.dumps({"违规": value})).outcome == outcome


@pytest.mark.parametrize(
    ("gold", "text", "outcome"),
    [
        ("", '{"a": 1}', "correct"),
        ("", '{"b": null}', "correct"),
        ("", '{"b": "x"}', "wrong"),
        ("x", '{"a": 1}', "wrong"),
    ],
)
def test_optional_fields(gold, text, outcome):
    assert score(item({"b": gold}, b="optional"), text).outcome == outcome


WORDS = st.text('ab{}"\\`:, 高\n', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@given(
    gold=st.dictionaries(WORDS, VALUES, min_size=1, max_size=3),
    form=st.sampled_from(["%s", "Here: %s Done.", '{"draft": 1}\n```json\n%s\n```']),
    indent=st.sampled_from([None, 2]),
)
def test_any_object_matches_itself(gold, form, indent):
    assert score(item(gold), form % json.dumps(gold, indent=indent, ensure_ascii=False)).score == 100


@pytest.mark.parametrize(
    ("gold", "text"),
    [
        ({"risk": "high"}, '{"risk": "High"}'),
        ({"risk_level": "high"}, '{"Risk Level": "high"}'),
        ({"fee": 1200}, '{"fee": "$1,200"}'),
        ({"due": "2025-03-31"}, '{"due": "31 March 2025"}'),
        ({"late": True}, '{"late": "是"}'),
    ],
)
def test_only_an_exact_item_minds_the_spelling(gold, text):
    scores = [score(Item("q", "json", "?", gold, exact=exact), text).score for exact in (False, True)]
    assert scores == [100, 0]

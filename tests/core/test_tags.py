import random

import pytest

from fire_tui.core.errors import InputError
from fire_tui.core.tags import Tag, Tags, crossed, require_tags
from fire_tui.core.types import Item
from fire_tui.runner.item_options import subsets


def tags(values, name="x"):
    return Tags(({name: value}, [key]) for key, value in enumerate(values))


def chosen(values, condition):
    items = [Item(str(key), "number", "?", "1", tags={"x": value}) for key, value in enumerate(values)]
    return [item.id for item in subsets({"s": lambda: items}, [condition])["s"]()]


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (["Cards", " cards\xa0", "Cards", "ＦＸ", None, " "], {"Cards": [0, 1, 2], "FX": [3], "": [4, 5]}),
        ([10, "2", 2.0, "2.00", "007", "1.10"], {"1.10": [5], "2": [1, 2, 3], "10": [0], "007": [4]}),
        ([True, "TRUE", True, False], {"false": [3], "true": [0, 1, 2]}),
        (["2025/3/1", "2025-03-01 00:00:00", "2024年12月5日"], {"2024-12-05": [2], "2025-03-01": [0, 1]}),
        ([["a", "b", "A"], '["b"]', "['a']", [], "a; b"], {"a": [0, 2, 4], "b": [0, 1, 4], "": [3]}),
        (
            ["Loans, retail", "Loans, trade", "Loans"],
            {"Loans": [2], "Loans, retail": [0], "Loans, trade": [1]},
        ),
        (["13/04/2024", "01/02/2024"], {"2024-02-01": [1], "2024-04-13": [0]}),
        (["4/13/2024", "1/2/2024"], {"2024-01-02": [1], "2024-04-13": [0]}),
        (["03/04/2024", "01/02/2024"], {"01/02/2024": [1], "03/04/2024": [0]}),
        (["13 Apr 2024", "March 2, 2024"], {"2024-03-02": [1], "2024-04-13": [0]}),
        (["1.234,5", "2 000,0", "9.000", "7,25"], {"7.25": [3], "1234.5": [0], "2000": [1], "9000": [2]}),
        (["1,234", "9.000", "2.5E+03"], {"9": [1], "1,234": [0], "2500": [2]}),
        (["hard", "easy", "Medium"], {"easy": [1], "Medium": [2], "hard": [0]}),
        (["A+", "A-", "tier 10", "tier 9"], {"A+": [0], "A-": [1], "tier 9": [3], "tier 10": [2]}),
    ],
)
def test_values_as_people_write_them(values, groups):
    assert list(tags(values).get("X ").groups.items()) == list(groups.items())


@pytest.mark.parametrize(
    "values",
    [
        ["13/04/2024", "01/02/2024"],
        ["4/13/2024", "1/2/2024"],
        ["13 Apr 2024", "March 2, 2024"],
        ["1.234,5", "9.000", "7,25", "9"],
        ["1,234", "9.000", "2.5E+03"],
    ],
)
def test_a_value_is_found_as_its_cell_has_it_and_as_it_is_shown(values):
    column = tags(values)
    assert [column.where("x", value) for value in values] == [[key] for key in range(len(values))]
    assert all(column.where("x", shown) == keys for shown, keys in column.get("x").groups.items())


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        (["7,25", "950,5", "9.000"], "x>=950,75"),
        (["13/04/2024", "20/04/2024", "02/05/2024"], "x>=01/05/2024"),
    ],
)
def test_a_bound_is_read_as_its_column_is(values, condition):
    assert chosen(values, condition) == ["2"]


def test_a_bound_that_may_be_thousands_or_a_decimal_is_refused():
    with pytest.raises(InputError, match="Write 5000 or 5,000"):
        chosen(["7,25", "950,5", "9.000"], "x>=5.000")
    assert chosen(["7.25", "4.5"], "x>=5.000") == chosen(["7,25", "4,5"], "x>=5.5") == ["0"]


def test_amounts_go_in_bands_and_days_in_periods_unless_each_is_asked_for():
    amounts = tags([*range(1000, 101_000, 1000), "n/a"])
    assert [(name, len(keys)) for name, keys in amounts.get("x").groups.items()] == [
        *(("<20,000", 19), ("20,000 to <40,000", 20), ("40,000 to <60,000", 20)),
        *(("60,000 to <80,000", 20), ("80,000+", 21), ("n/a", 1)),
    ]
    assert len(amounts.get("x:each").groups) == 101
    assert (amounts.where("x", "3000.0"), len(amounts.where("x", "80,000+"))) == ([2], 21)
    days = tags([f"{2023 + n % 2}-{n // 2 % 12 + 1}-{n % 28 + 1}" for n in range(96)])
    assert (len(days.get("x").groups), list(days.get("x:year").groups)) == (8, ["2023", "2024"])
    assert len(days.where("x", "2024-q1")) == 12


def test_any_values_leave_every_item_in_some_category():
    rng = random.Random(0)
    odd = [
        None,
        "",
        "[",
        "[1,",
        [None],
        [[1]],
        [{"a": 1}],
        -0.0,
        1e300,
        "2025-13-45",
        "-",
        "１２",
        "1,000",
        ";",
        "nan",
    ]
    for _ in range(300):
        pool = rng.choice([odd, [rng.gauss(0, 10 ** rng.randint(-5, 9)) for _ in range(40)] + odd[:3]])
        own = tags(rng.choices(pool, k=60))
        assert set().union(*own.get("x").groups.values()) == set(range(60))
        assert set().union(*crossed([own.get("x"), own.get("y")]).values()) == set(range(60))


def test_names_are_found_nested_or_misspelt():
    own = tags([{"Risk Tier": "a"}, {"risk tier": "b"}], "meta")
    assert own.get("risk_tier").groups == {"a": [0], "b": [1]}
    with pytest.raises(InputError, match=r"no tag 'prodcut'\. Did you mean Product"):
        require_tags(["prodcut"], [tags("ab", "Product")])


def test_long_values_that_begin_alike_have_their_own_labels():
    labels = {Tag("note", {}).label("x" * 100 + end) for end in "ab"}
    assert [len(label) for label in labels] == [80, 80]

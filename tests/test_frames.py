"""Keys of every type and library, against a dict."""

import datetime
import decimal
import uuid
import zoneinfo

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesjax as bj
from bayesjax.frames import Index

MODEL = bj.BernoulliModel(bj.Beta(1.0, 1.0))
NOON = datetime.datetime(2020, 1, 1, 12)
KEYS = {
    "text": ["b", "", "é\0 "],
    "integers": [2**62 + 1, -1, 2**62],
    "unsigned": [2**64 - 1, 0, 2**64 - 2],
    "floats": [0.5, 0.0, float("inf")],
    "booleans": [True, False],
    "dates": [datetime.date(2020, 1, 2), datetime.date(1900, 1, 1)],
    "times": [NOON, NOON.replace(microsecond=1)],
    "zoned": [NOON.replace(hour=hour, tzinfo=datetime.UTC) for hour in (1, 2)],
    "durations": [datetime.timedelta(1), datetime.timedelta(microseconds=1)],
    "clock times": [datetime.time(1), datetime.time(2)],
    "bytes": [b"a", b"a\0"],
    "decimals": [decimal.Decimal("1.10"), decimal.Decimal("1.11")],
}


def arrow(values):
    unsigned = 2**64 - 1 in values
    return pa.table(
        {"k": pa.array(values, pa.uint64() if unsigned else None), "y": [1] * len(values)}
    )


LIBRARIES = {
    "dict": lambda values: {"k": values, "y": [1] * len(values)},
    "pandas objects": lambda values: pd.DataFrame({"k": pd.Series(values, dtype=object), "y": 1}),
    "pandas arrow": lambda values: arrow(values).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categorical": lambda values: LIBRARIES["pandas objects"](values).astype(
        {"k": "category"}
    ),
    "polars": lambda values: pl.from_arrow(arrow(values)),
    "arrow": arrow,
    "arrow dictionary": lambda values: pa.table(
        {"k": arrow(values)["k"].dictionary_encode(), "y": arrow(values)["y"]}
    ),
}


def listed(frame, name):
    column = frame[name]
    values = (
        column.to_pylist()
        if isinstance(column, pa.ChunkedArray)
        else column.tolist()
        if hasattr(column, "tolist")
        else column.to_list()
    )
    return [None if pd.isna(value) else value for value in values]


def counts(table):
    summary = table.summary()
    return dict(zip(listed(summary, "k"), listed(summary, "count"), strict=True))


def table_of(*frames):
    return bj.PosteriorTable(MODEL, by="k").update(frames, x="y")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", KEYS)
def test_keys_come_back_as_they_went_in(kind, library, tmp_path):
    first, *others = KEYS[kind]
    batches = [[first, None, first], [*others, first, None]]
    table = table_of(LIBRARIES[library](batches[0]))
    bj.save(tmp_path / "t", table)
    table = bj.load(tmp_path / "t").update(LIBRARIES[library](batches[1]), x="y")
    assert counts(table) == {first: 3, None: 2} | dict.fromkeys(others, 1)
    assert type(table.keys) is type(LIBRARIES[library]([first]))
    assert table.lookup([None, first]).belief.alpha.tolist() == [3, 4]
    assert counts(table.update(LIBRARIES["polars"](KEYS[kind]), x="y"))[first] == 4


@pytest.mark.parametrize(
    "keys",
    [
        pd.cut([1, 5, 5], [0, 2, 9]),
        pd.PeriodIndex(["2020-01", "2020-02", "2020-02"], freq="M"),
        [uuid.UUID(int=i) for i in (1, 2, 2)],
        pd.to_datetime([1, 2, 2]).tz_localize("Asia/Tokyo"),
        [10**30, 10**30 + 1, 10**30 + 1],
    ],
    ids=["intervals", "periods", "uuids", "nanoseconds", "huge"],
)
def test_pandas_own_keys_survive_a_file(keys, tmp_path):
    frame = pd.DataFrame({"k": keys, "y": 1})
    bj.save(tmp_path / "t", table_of(frame))
    assert counts(bj.load(tmp_path / "t").update(frame, x="y")) == {keys[0]: 2, keys[1]: 4}


def column(values, dtype):
    return pd.DataFrame({"k": pd.Series(values, dtype=dtype), "y": 1})


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (column([1, 2], "int8"), column([257, 2], "int64"), {1: 1, 2: 2, 257: 1}),
        (column([1, 2], "int64"), column([None, 2], "float64"), {1: 1, 2: 2, None: 1}),
        (
            column([None, 1], "Int32"),
            column([1.5, 1, -0.0, 0], "float32"),
            {None: 1, 1: 2, 1.5: 1, 0: 2},
        ),
        (column([-1, 3], "int64"), column([2**64 - 1, 3], "uint64"), {-1: 1, 3: 2, 2**64 - 1: 1}),
        (
            column([1, None], "float64"),
            column([2**53 + 1, 2**53, 1], "int64"),
            {1: 2, None: 1, 2**53: 1, 2**53 + 1: 1},
        ),
        (
            column(["a"], pd.CategoricalDtype(["z", "a"])),
            column(["a", "b"], "str"),
            {"a": 2, "b": 1},
        ),
        (column([None], object), column(["a", None], "str"), {"a": 1, None: 2}),
        (
            column([NOON], "datetime64[s]"),
            column([NOON, NOON.replace(microsecond=5)], "datetime64[ns]"),
            {NOON: 2, NOON.replace(microsecond=5): 1},
        ),
        (
            pl.DataFrame({"k": ["b", None, "a", "b"], "y": 1}).cast({"k": pl.Categorical}),
            pl.DataFrame({"k": ["a"], "y": 1}).cast({"k": pl.Enum(["z", "a"])}),
            {"a": 2, "b": 2, None: 1},
        ),
    ],
)
def test_types_that_differ_between_batches_match_exactly(first, second, expected):
    assert counts(table_of(first, second)) == expected
    assert counts(table_of(second, first)) == expected
    assert counts(table_of(first).merge(table_of(second))) == expected


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([[1], ["1"]], "'k' held numbers, such as 1, but now holds text, such as '1'"),
        ([[1], [True]], "now holds booleans"),
        ([KEYS["times"], KEYS["zoned"]], "now holds dates with a time zone"),
        ([[1, "1"]], "'k' mixes 1 with '1'"),
        ([[1, True]], "'k' mixes 1 with True"),
        ([[2**60 + 1], [1.5]], "neither type holds"),
        ([[2.0**53, None]], "too coarse"),
        ([[{"a": 1}]], "lists or records"),
    ],
)
def test_keys_that_cannot_match_are_refused_by_name(batches, message):
    with pytest.raises((TypeError, ValueError), match=message):
        table_of(*map(LIBRARIES["dict"], batches))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"k": 0, "y": pd.array([True, None, None, False], "boolean")}),
        pd.DataFrame({"k": 0, "y": [True, None, np.nan, False]}),
        pd.DataFrame({"k": 0, "y": pd.array([1, None, None, 0], "UInt8")}),
        pd.DataFrame({"k": 0, "y": pd.Categorical([1, None, None, 0])}),
        pl.DataFrame({"k": 0, "y": [1.0, None, np.nan, 0.0]}),
        pl.DataFrame({"k": 0, "y": [decimal.Decimal(1), None, None, decimal.Decimal(0)]}),
        pa.table({"k": [0] * 4, "y": [True, None, None, False]}),
        pa.table({"k": [0] * 4, "y": pa.array([1, None, np.nan, 0], pa.float32())}),
        {"k": np.zeros(4), "y": np.ma.array([1, 7, 7, 0], mask=[0, 1, 1, 0])},
    ],
)
def test_nulls_and_nans_are_skipped_and_counted(frame):
    summary = table_of(frame).summary()
    assert [listed(summary, name) for name in ("count", "missing", "mean")] == [[2], [2], [0.5]]


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_text_where_numbers_belong_names_the_column_and_a_value(library):
    frame = nw.from_dict({"k": [0, 0], "y": [None, "yes"]}, backend=library).to_native()
    with pytest.raises(TypeError, match=r"column 'y'\[1\] is 'yes'"):
        table_of(frame)


def test_a_duration_is_not_a_number_even_beside_a_null():
    with pytest.raises(TypeError, match="timedelta64"):
        table_of(pd.DataFrame({"k": 1, "y": pd.to_timedelta([1, None]).as_unit("ns")}))


@pytest.mark.parametrize("library", ["polars", "arrow"])
def test_keys_that_came_from_pandas_are_written_by_the_others(library):
    paris = datetime.datetime(2020, 10, 25, 2, 30, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
    for first, second in [
        (pd.to_datetime(["2020-01-01T00:00+01:00", "2020-01-02T00:00+01:00"]), KEYS["zoned"]),
        (pd.Series([paris, paris.replace(fold=1)], dtype=object), KEYS["zoned"]),
        ([-1, 5], [2**64 - 1, 7]),
    ]:
        table = table_of(pd.DataFrame({"k": first, "y": 1}))
        assert len(counts(table.update(LIBRARIES[library](second), x="y"))) == 4


TOKENS = st.lists(
    st.integers(0, 40) | st.integers(0, 5000) | st.integers(-(2**63), 2**63 - 1), max_size=60
)


@given(st.lists(TOKENS, max_size=5))
def test_the_index_numbers_tokens_as_a_dict_would(batches):
    index, seen = Index(), {}
    for batch in batches:
        tokens = np.array(batch, np.int64)
        assert index.find(tokens).tolist() == [seen.get(token, -1) for token in batch]
        assert index.add(tokens).tolist() == [seen.setdefault(token, len(seen)) for token in batch]
    assert index.tokens.tolist() == list(seen)


def test_the_index_grows_across_blocks():
    tokens = np.random.default_rng(0).integers(0, 150_000, 400_000)
    tokens[200_000:] <<= 32
    np.testing.assert_array_equal(Index().add(tokens), pd.factorize(tokens)[0])


def test_sorted_keys_are_numbered_as_shuffled_ones_are():
    rng = np.random.default_rng(0)
    distinct = rng.permutation(10**6)[:3000] * 10**9
    tokens = np.tile(distinct.repeat(rng.integers(1, 20, 3000)), 2)
    index = Index()
    np.testing.assert_array_equal(distinct[index.add(tokens)], tokens)
    np.testing.assert_array_equal(index.tokens, distinct)
    np.testing.assert_array_equal(
        index.find(tokens + (tokens == tokens[0])) < 0, tokens == tokens[0]
    )


def test_texts_that_share_a_hash_stay_apart(monkeypatch):
    texts, real = pl.Series(["a"] * 200_000 + ["b"]), pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda self, seed: real(self, seed) * min(seed, 1))
    table = bj.PosteriorTable(bj.BernoulliModel(bj.Beta(1, 1)), by="k")
    assert table.update(pl.DataFrame({"k": texts}), x=1).keys["k"].to_list() == ["a", "b"]

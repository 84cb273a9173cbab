from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from qrbm_compile import Model, Network, QRBMError, RotationLayer, read_data, read_data_for, train
from qrbm_compile.model import Recipe

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|filled)")

TABLE = pd.DataFrame(
    {"oil": ["clear", "dark", "dark"] * 4, "load": np.arange(12) / 8, "label": [*"abb"] * 4}
)


@pytest.fixture
def save(tmp_path):
    def saved(table, **options):
        table.to_csv(tmp_path / "t.csv", index=False, **options)
        return tmp_path / "t.csv"

    return saved


def model_of(dataset):
    """An untrained model, whose inputs are the features themselves as far as 10."""
    width = dataset.recipe.extract(dataset.rows).shape[1]
    network = Network([RotationLayer(np.ones((width, 2)), [0, 0])])
    return Model(network, dataset.recipe, np.zeros(width), np.full(width, 10.0))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), separator=st.sampled_from(",;\t"), header=st.booleans())
def test_features_are_those_of_scikit_learn(tmp_path_factory, seed, separator, header):
    rng = np.random.default_rng(seed)
    oil = rng.choice(["dark", "very clear", "milky"], 60, p=[0.6, 0.25, 0.15]).astype(object)
    table = pd.DataFrame({"x": rng.random(60), "oil": oil, "y": rng.random(60), "label": "ok"})
    for column, rows in zip(table.columns[:3], rng.permutation(60)[:9].reshape(3, 3), strict=True):
        table.loc[rows, column] = np.nan
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    table.to_csv(path, index=False, sep=separator, header=header)
    dataset = read_data(path, label=4)
    x, y = SimpleImputer(strategy="median").fit_transform(table[["x", "y"]]).T
    filled = SimpleImputer(strategy="most_frequent").fit_transform(table[["oil"]].astype(object))
    bits = OneHotEncoder(categories=[[*dataset.recipe.encoding.categories[1]]]).fit_transform(
        filled
    )
    model, expected = model_of(dataset), np.column_stack([x, bits.toarray(), y])
    np.testing.assert_allclose(10 * read_data_for(model, path).inputs_for(model), expected)
    assert list(dataset.filled.values()) == [3, 3, 3]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("title", ["", "Cars of 1997\n"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_table_of_text_keeps_every_row(save, header, title, order):
    rows = [*product(["low", "less than 5 k"], ["2", "4", "5more"], ["2", "more"], "ab")][::order]
    path = save(pd.DataFrame(rows, columns=["price", "doors", "seats", "grade"]), header=header)
    path.write_text(title + path.read_text())
    dataset = read_data(path, label=4)
    assert dataset.rows.tolist() == [list(row[:3]) for row in rows]
    assert len(dataset.recipe.categories) == 3
    model = model_of(dataset)
    for count in 1, 2:
        few = pd.DataFrame(rows[:count], columns=["price", "doors", "seats", "grade"]).iloc[:, :3]
        inputs = read_data_for(model, save(few, header=header)).inputs_for(model)
        assert np.array_equal(inputs, dataset.inputs_for(model)[:count])


def test_spellings_of_a_word_are_one_value_and_short_codes_are_not(save):
    oil = ["Clear", "ＤＡＲＫ", "dark.", *TABLE.oil[3:]]
    dataset = read_data(save(TABLE.assign(oil=oil, gene=["Aa", "AA"] * 6)))
    assert dataset.recipe.categories == {"oil": ("dark", "clear"), "gene": ("AA", "Aa")}
    assert dataset.recipe.extract(dataset.rows)[:3, :2].tolist() == [[0, 1], [1, 0], [1, 0]]


def test_a_value_that_training_never_saw_sets_no_input(save):
    model = model_of(read_data(save(TABLE)))
    new = pd.DataFrame({"load": [1, 2], "oil": ["green", "Clear"]})
    with pytest.warns(UserWarning, match="never saw 'green' in 'oil'"):
        inputs = read_data_for(model, save(new)).inputs_for(model)
    assert (10 * inputs).tolist() == (10 * model.inputs(new)).tolist() == [[0, 0, 1], [0, 1, 2]]


def test_a_row_that_is_mostly_gaps_keeps_its_place_and_is_unusable(save):
    model = train(save(TABLE), holdout=0, max_iter=2).model
    new = pd.DataFrame({"oil": ["dark", None, None], "load": [None, None, None], "label": "a"})
    dataset = read_data_for(model, save(new))
    assert dataset.unusable_for(model).tolist() == [False, True, True]
    with pytest.raises(QRBMError, match="mostly gaps"):
        model.predict(dataset.rows)


def test_a_model_takes_any_kind_of_gap_and_no_text_among_numbers(save):
    model = model_of(read_data(save(TABLE)))
    nullable = pd.DataFrame({"oil": ["clear", None], "load": [None, 1]}).convert_dtypes()
    for rows in nullable, [["clear", None], [np.nan, 1]]:
        assert (10 * model.inputs(rows)).tolist() == [[0, 1, 0.6875], [1, 0, 1]]
    with pytest.raises(QRBMError, match="heavy"):
        model.inputs(["dark", "heavy"])


def test_a_model_without_an_encoding_refuses_a_gap(save):
    model = Model(Network([RotationLayer(np.ones((1, 2)), [0, 0])]), Recipe(columns=("load",)))
    assert read_data_for(model, save(TABLE)).rows.tolist() == TABLE[["load"]].to_numpy().tolist()
    with pytest.raises(QRBMError, match="line 2, column 'load': the value is missing"):
        read_data_for(model, save(TABLE.assign(load=TABLE.load.shift())))


def test_samples_are_never_filled(save):
    samples = pd.DataFrame(np.ones((4, 40)) / 2).add_prefix("s").assign(label=[*"aabb"])
    samples.iloc[1, 5] = np.nan
    assert read_data(save(samples), signals=True).lines_left_out == (3,)
    with pytest.raises(QRBMError, match="gaps or text"):
        train(read_data(save(samples)), bands=4)


@pytest.mark.parametrize("distinct", [101, 100_000])
def test_a_column_of_many_words_is_left_out(save, distinct):
    words = [f"w{n % distinct}" for n in range(max(distinct, 1000))]
    with pytest.warns(UserWarning, match="left out 'part'"):
        dataset = read_data(save(pd.DataFrame({"x": 0.5, "part": words, "label": "ok"})))
    assert dataset.rows.shape == (len(words), 1)


def test_a_rare_word_among_whole_numbers_is_a_fault(save):
    with pytest.raises(QRBMError, match=r"line 13, column 'n': 'ERR'.*--ignore"):
        read_data(save(TABLE.assign(n=[1, 2, 3] * 3 + [1, 2, "ERR"])))


@pytest.mark.parametrize("values", ["1,2,many", "1,2,3"])
def test_what_arff_declares_nominal_is_a_category(tmp_path, values):
    rows = "".join(f"0.5,{value},ok\n" for value in values.split(","))
    head = f"@attribute x real\n@attribute stages {{{values}}}\n@attribute kind {{ok}}\n@data\n"
    (tmp_path / "t.arff").write_text(head + rows)
    dataset = read_data(tmp_path / "t.arff", label="kind")
    assert dataset.recipe.extract(dataset.rows)[:, 1:].tolist() == np.eye(3).tolist()

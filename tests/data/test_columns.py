import numpy as np
import pandas as pd
import pytest

from qrbm_compile import QRBMError, read_data, read_data_for, train

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|filled)")

FAILED = np.arange(30) >= 15
TABLE = pd.DataFrame(
    {
        "UDI": np.arange(1, 31),
        "failed": FAILED.astype(int),
        "x": (np.sin(np.arange(30)) + 5 * FAILED).round(3),
        "batch": np.arange(30) % 4,
        "y": np.cos(np.arange(30)).round(3),
    }
)
XY = TABLE[["x", "y"]].to_numpy().tolist()
KIND = np.where(FAILED, "worn", "ok")


@pytest.fixture
def save(tmp_path):
    def saved(table, header=True):
        table.to_csv(tmp_path / "t.csv", index=False, header=header)
        return tmp_path / "t.csv"

    return saved


@pytest.mark.parametrize(
    ("header", "label", "ignore"),
    [(True, "Failed", "batch"), (True, 2, ["4"]), (False, "2", 4), (False, np.int64(2), [1, 4])],
)
def test_columns_are_chosen_by_name_or_number_and_remembered(save, header, label, ignore):
    dataset = read_data(save(TABLE, header), label=label, ignore=ignore)
    assert (dataset.rows.tolist(), (dataset.labels == "1").tolist()) == (XY, FAILED.tolist())
    model = train(dataset, holdout=0, max_iter=2).model
    again = read_data_for(model, save(TABLE[::7], header))  # Here UDI no longer counts the rows.
    assert (again.rows.tolist(), again.labels.tolist()) == (XY[::7], [*"00011"])
    for table in (TABLE.drop(columns="failed"), TABLE[["x", "y"]]):
        unlabelled = read_data_for(model, save(table[::7], header))
        assert (unlabelled.rows.tolist(), unlabelled.labels) == (XY[::7], None)


def test_a_name_wins_over_a_number(save):
    table = pd.DataFrame({"2": ["a", "b"], "x": [0.5, 1.5]})
    assert read_data(save(table), label="2").labels.tolist() == ["a", "b"]


@pytest.mark.parametrize("options", [{"label": "kind"}, {"label": 6}, {"ignore": ["x", "z"]}])
def test_an_unknown_column_is_refused(save, options):
    with pytest.raises(QRBMError, match=r"no column .* Its columns are 'UDI', 'failed'"):
        read_data(save(TABLE), **options)


@pytest.mark.parametrize(
    ("more", "label"),
    [
        ({"Outcome": FAILED, "kind": KIND}, "Outcome"),
        ({"target": FAILED, "label": KIND}, "label"),
        ({"kind": KIND, "part_id": KIND, "empty": ""}, "kind"),
        ({"kind": KIND, "grade": KIND}, None),
        ({"class": KIND, "target": FAILED}, None),
        ({"name": [f"part {n}" for n in range(30)]}, None),
        ({"remarks": ["seen", "loud"] + [""] * 28}, None),
    ],
)
def test_which_column_holds_the_classes(save, more, label):
    dataset = read_data(save(TABLE[["x", "y"]].assign(**more)))
    assert (dataset.recipe.label, dataset.rows[:, :2].tolist()) == (label, XY)


def test_a_class_may_be_called_target_and_a_header_may_be_numbers(save):
    table = TABLE[["x", "y"]].assign(kind=np.where(FAILED, "clutter", "target"))
    assert read_data(save(table, header=False)).rows.tolist() == XY
    with pytest.raises(QRBMError, match=r"line 1.*may be a header or a class"):
        read_data(save(table, header=["400", "410", "kind"]))
    assert read_data(save(table, header=["400", "410", "kind"]), label="kind").rows.tolist() == XY


@pytest.mark.parametrize(
    ("column", "counts"),
    [
        (np.arange(30), True),
        (np.arange(30.0, 0, -1), True),
        (np.random.default_rng(0).permutation(30) + 1000, True),
        (np.delete(np.arange(33), [4, 9, 10]), True),
        (np.where(np.arange(30) == 9, np.nan, np.arange(30)), True),
        (np.arange(30) % 12, False),
        (np.arange(30) ** 2, False),
        (np.arange(30) / 10, False),
    ],
)
def test_a_column_that_counts_the_rows_is_left_out(save, column, counts):
    dataset = read_data(save(TABLE[["x"]].assign(n=column)))
    assert dataset.recipe.ignore == ("n",) * counts


def test_python_is_told_what_was_left_out(save):
    with pytest.warns(UserWarning, match="left out 'UDI', 'grade'"):
        read_data(save(TABLE.assign(grade="L", label=KIND)))


def test_a_run_drops_no_row(save):
    table = TABLE[["x", "y"]].assign(label=KIND)
    model = train(save(table), holdout=0, max_iter=2).model
    dataset = read_data_for(model, save(table.assign(label=["", *KIND[1:]], other=np.nan)))
    assert (dataset.rows.tolist(), dataset.labels[:2].tolist()) == (XY, ["?", "ok"])


def test_a_recording_takes_its_class_from_the_folder_and_not_from_other_text(save, tmp_path):
    save(TABLE[["x"]].assign(status="fine"))
    assert read_data(tmp_path, window=10).labels.tolist() == ["t"] * 3


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("spell", [str, str.upper])
def test_true_and_false_are_inputs(save, header, spell):
    flag = np.arange(30) % 3 == 0
    table = TABLE[["x"]].assign(flag=[spell(str(each)) for each in flag])
    expected = np.column_stack([TABLE["x"], flag]).tolist()
    dataset = read_data(save(table.assign(kind=KIND), header))
    assert (dataset.rows.tolist(), dataset.labels.tolist()) == (expected, KIND.tolist())
    model = train(dataset, holdout=0, max_iter=2).model
    for new in table, table.assign(flag=flag.astype(int)):
        unlabelled = read_data_for(model, save(new, header))
        assert (unlabelled.rows.tolist(), unlabelled.labels) == (expected, None)


@pytest.mark.parametrize("header", [True, False])
def test_a_table_may_hold_nothing_but_flags(save, header):
    bits = np.random.default_rng(0).random((30, 3)) < 0.5
    table = pd.DataFrame(bits, columns=[*"abc"])
    assert np.array_equal(read_data(save(table, header)).rows, bits)


def test_a_lone_flag_is_the_class_and_never_the_channel(save):
    table = TABLE[["x"]].assign(broken=FAILED)
    assert (read_data(save(table)).labels == "True").tolist() == FAILED.tolist()
    assert read_data(save(table.assign(label=KIND)), window=5).picked == ("x",)


def test_a_gap_among_flags_is_missing(save):
    table = TABLE[["x"]].assign(flag=[None, *FAILED[1:]], label=KIND)
    dataset = read_data(save(table))
    assert (dataset.filled, dataset.rows[1:, 1].tolist()) == ({"flag": 1}, FAILED[1:].tolist())

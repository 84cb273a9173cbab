import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrbm_compile.data.dataset import Dataset
from qrbm_compile.data.readers import read_data, read_data_for
from qrbm_compile.errors import QRBMError
from qrbm_compile.learn.workflow import hold_out, train, train_unsupervised


@settings(max_examples=200)
@given(
    rows=st.lists(st.tuples(st.integers(0, 2), st.sampled_from("abcdef")), min_size=1, max_size=30),
    share=st.sampled_from([0.01, 0.25, 0.99]),
    seed=st.integers(0, 9),
)
def test_a_recording_is_whole_or_reported(rows, share, seed):
    labels = np.unique([label for label, _ in rows], return_inverse=True)[1]
    recordings = np.array([name for _, name in rows])
    held, split = hold_out(labels, recordings, share, seed)
    assert set(labels[~held]) == set(labels)
    assert set(labels[held]) == {label for label in labels if (labels == label).sum() > 1}
    unreported = ~np.isin(labels, split)
    assert not set(recordings[held & unreported]) & set(recordings[~held])


def test_a_quarter_of_each_class_is_held_out():
    labels = np.repeat([0, 1], [40, 80])
    for recordings in (None, (np.arange(120) // 10).astype(str)):
        held, split = hold_out(labels, recordings, 0.25, seed=1)
        assert (np.bincount(labels[held]).tolist(), split) == ([10, 20], [])


def test_held_out_rows_are_unseen_but_the_model_has_seen_all():
    # Labels that only memory can give: each recording has a feature of its own.
    recordings = np.arange(24).repeat(2)
    dataset = Dataset(np.eye(24)[recordings], recordings % 4, recordings)
    training = train(dataset, holdout=0.5)
    assert training.held_out.accuracy <= 0.5
    assert training.held_out.confusion.sum(axis=1).tolist() == [6, 6, 6, 6]
    assert training.held_out.caveat is None
    assert np.array_equal(training.model.predict(dataset.rows), dataset.labels)


def test_splitting_a_recording_is_reported_and_progress_covers_both_fits():
    dataset = Dataset(np.arange(12)[:, None], list("aaaaaabbbbbb"), list("111222333333"))
    shares = []
    held_out = train(dataset, progress=lambda done, total: shares.append(done / total)).held_out
    assert held_out.split_classes == ("b",)
    assert "'b'" in held_out.caveat
    assert shares == sorted(shares)
    assert shares[0] < 0.5 < shares[-1] <= 1


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (None, {}, "no labels"),
        (["a", "a"], {}, "a single class.*'a'"),
        (["ok", "OK"], {}, "letter case"),
        (["ok", "ok."], {}, "letter case or form"),
        (["a", "b"], {"label": 1}, "give them to read_data"),
        (["a", "b"], {"class_weight": {"c": 2}}, "class_weight names 'c'"),
        (["a", "b"], {"holdout": 1}, "holdout"),
        (["a", "b"], {"bands": 3}, "3 bands from windows of 4"),
        (["a", "b"], {"features": "spectrum", "bands": 2}, "does not go with"),
        (["a", "b"], {"features": "wavelets"}, "wavelets"),
    ],
)
def test_what_cannot_be_trained_is_refused(labels, options, message):
    with pytest.raises(QRBMError, match=message):
        train(Dataset(np.eye(2, 4), labels, signals=True), **options)


def test_a_boltzmann_machine_learns_features_of_any_range():
    model = train_unsupervised(Dataset(np.array([[16, -3], [0, -7]] * 3)), 2)
    assert model.inputs([[16, -7]]).tolist() == [[1, 0]]
    assert np.exp(model.network.log_likelihood([[1, 1], [0, 0]])).sum() > 0.9


def test_the_default_model_on_real_recordings(gearbox_data):
    model = train(read_data(gearbox_data / "phm09_spur_train.npz"), holdout=0).model
    test = read_data_for(model, gearbox_data / "phm09_spur_test.npz")
    assert (model.predict(test.rows) == test.labels).mean() >= 0.95


def test_a_path_does_for_a_dataset(tmp_path):
    np.savez(tmp_path / "d.npz", features=[[0], [1]], labels=["a", "b"])
    assert train(tmp_path / "d.npz").model.classes == ("a", "b")
    assert train_unsupervised(str(tmp_path / "d.npz"), 2).sizes == (1, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": np.eye(2)}, "not ndarray.*QRBMClassifier"),
        ({"seed": -1}, "seed must be"),
        ({"hidden": 8}, "no option 'hidden'.*hidden_layer_sizes"),
        ({"bands": 16}, "rows of 1 value,.*window="),
    ],
)
def test_a_mistaken_call_is_explained(options, message):
    with pytest.raises(QRBMError, match=message):
        train(**{"dataset": Dataset([[0], [1]], ["a", "b"]), **options})


def test_without_labels_the_candidates_are_listed(tmp_path):
    rows = [f"{n},{n / 7},{'LM'[n % 2]},{'ab'[n % 2]},{n % 2}" for n in range(8)]
    (tmp_path / "t.csv").write_text("\n".join(["id,x,grade,site,failed", *rows]))
    with pytest.warns(UserWarning, match="left out"):
        with pytest.raises(QRBMError, match=r"--label.* such as 'grade', 'site', 'failed'\."):
            train(tmp_path / "t.csv")
        model = train(tmp_path / "t.csv", label="failed", ignore="site", max_iter=2).model
    assert (model.recipe.label, model.recipe.ignore) == ("failed", ("id", "site"))


def test_class_weights_go_by_the_labels_own_names():
    dataset = Dataset([[0], [0], [1], [1]], ["b", "a", "a", "b"])
    for heavy in "ab":
        model = train(dataset, holdout=0, class_weight={heavy: 20}).model
        assert model.predict([[0], [1]]).tolist() == [heavy] * 2


def test_codes_are_neither_offered_nor_taken_as_classes(tmp_path):
    (tmp_path / "t.csv").write_text("".join(f"0.{n},0.{n}:{n % 2}\n" for n in range(12)))
    with pytest.warns(UserWarning, match="left out"), pytest.raises(QRBMError) as refusal:
        train(tmp_path / "t.csv")
    assert "--label" not in str(refusal.value)
    with pytest.raises(QRBMError, match="12 different labels in 12 rows"):
        train(tmp_path / "t.csv", label=2)


def test_the_baseline_is_logistic_regression_on_the_same_split():
    X, y = load_iris(return_X_y=True)
    held, _ = hold_out(y, None, 0.5, seed=3)
    oracle = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    expected = oracle.fit(X[~held], y[~held]).score(X[held], y[held])
    held_out = train(Dataset(X, y), holdout=0.5, seed=3, max_iter=1).held_out
    assert held_out.baseline_accuracy == expected < 1


def test_a_class_of_one_row_is_questioned():
    with pytest.warns(UserWarning, match="only one row of 'Total'"):
        train(Dataset(np.eye(5), ["ok"] * 4 + ["Total"]), holdout=0, max_iter=1)

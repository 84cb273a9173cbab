import struct

import numpy as np
import pytest
from scipy.io import savemat, wavfile
from scipy.sparse import csr_matrix

from qrbm_compile.data import readers, table
from qrbm_compile.data.readers import read_data, read_data_for
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, RotationLayer
from qrbm_compile.model import Model, Recipe

RAMP = np.arange(9) / 10
WINDOWS = [[0.0, 0.1, 0.2, 0.3], [0.4, 0.5, 0.6, 0.7]]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(path, *channels):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.transpose(channels), delimiter=",")


def model_of(width, **recipe):
    network = Network([RotationLayer(np.ones((width, 2)), [0, 0])])
    return Model(network, Recipe(**recipe), classes=("ok", "Worn"))


def test_npz_rows_are_signals_and_can_be_cut():
    np.savez("d.npz", signals=[RAMP, RAMP], labels=[b"a", b"b"])
    assert read_data("d.npz").rows.shape == (2, 9)
    dataset = read_data("d.npz", window=4)
    assert dataset.rows.tolist() == 2 * WINDOWS
    assert dataset.labels.tolist() == ["a", "a", "b", "b"]
    assert dataset.recordings.tolist() == [1, 1, 2, 2]


def test_npz_may_hold_features_and_recordings():
    np.savez("d.npz", features=[[1], [2]], Labels=[[0.0], [1.0]], recordings=[7, 8])
    dataset = read_data("d.npz")
    assert not dataset.signals
    assert (dataset.labels.tolist(), dataset.recordings.tolist()) == ([0, 1], [7, 8])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.ones((2, 4))}, "no array 'signals'.*'X'"),
        ({"signals": np.ones((2, 4, 3))}, r"not \(2, 4, 3\)"),
        ({"signals": np.ones((0, 4))}, r"not \(0, 4\)"),
        ({"signals": [[1, 2], [3, np.nan]]}, r"nan at \[1, 1\]"),
        ({"signals": [["a", "b"]]}, "not text"),
        ({"signals": np.ones((2, 4)), "labels": ["a"]}, "one per row"),
        ({"signals": np.ones((2, 4)), "labels": np.eye(2)}, "one-hot.*argmax"),
        ({"signals": csr_matrix(np.eye(2))}, "toarray"),
        ({"signals": np.ones((2, 4)), "labels": [1, np.nan]}, "example 2"),
        ({"signals": np.ones((1, 4)), "labels": np.array(["a"], object)}, r"astype\(str\)"),
        ({"signals": np.ones(100)}, "100 samples is shorter than a window of 2048"),
    ],
)
def test_a_bad_npz_is_refused(arrays, message):
    np.savez("d.npz", **arrays)
    with pytest.raises(QRBMError, match=f"d.npz.*{message}"):
        read_data("d.npz")


def test_a_subfolder_per_class(tmp_path):
    for name in ["ok/1.csv", "ok/june/2.TXT", "worn/1.csv"]:
        record(tmp_path / "d" / name, -RAMP, RAMP)
    for name in ["README.txt", "ok/._1.csv", "ok/3.pdf"]:
        (tmp_path / "d" / name).write_text("no data")
    with pytest.warns(UserWarning, match=r"d: skipped 'ok/3\.pdf'\. Recordings end in"):
        dataset = read_data("d", window=4, channel=2)
    assert dataset.rows.tolist() == 3 * WINDOWS
    assert dataset.labels.tolist() == 4 * ["ok"] + 2 * ["worn"]
    assert dataset.recordings[::2].tolist() == ["ok/1.csv", "ok/june/2.TXT", "worn/1.csv"]


def test_a_matlab_file_per_class(tmp_path):
    for number, name in [(97, "ok"), (118, "worn")]:
        variables = {"_DE_time": RAMP[:, None], "_FE_time": -RAMP[:, None], "RPM": 1797}
        savemat(f"{name}.mat", {f"X{number}{key}": value for key, value in variables.items()})
    dataset = read_data(tmp_path, window=4, channel="de")
    assert dataset.rows.tolist() == 2 * WINDOWS
    assert dataset.labels.tolist() == ["ok", "ok", "worn", "worn"]
    assert dataset.picked == ("X97_DE_time", "X118_DE_time")
    for channel, message in [(None, "needs a"), ("time", "more than one"), (3, "no"), ("D", "no")]:
        with pytest.raises(QRBMError, match=f"ok.mat.* {message} channel.*'X97_FE_time'"):
            read_data(tmp_path, window=4, channel=channel)


@pytest.mark.parametrize("matrix", [np.array([-RAMP, RAMP]), np.array([-RAMP, RAMP]).T])
def test_a_matlab_matrix_has_samples_along_its_longer_side(matrix):
    savemat("r.mat", {"note": "text", "acc": matrix})
    assert read_data("r.mat", window=4, channel="acc:2").rows.tolist() == WINDOWS


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "damaged"), (b"text" * 99, "damaged"), (b" " * 124 + b"\0\2IM", "-v7")],
)
def test_a_bad_matlab_file_is_refused(tmp_path, content, message):
    (tmp_path / "r.mat").write_bytes(content)
    with pytest.raises(QRBMError, match=f"r.mat.*{message}"):
        read_data("r.mat")


def test_a_column_of_labelled_samples_is_cut_within_each_stretch(tmp_path):
    lines = [f"{sample},{label}" for label in ("ok", "worn") for sample in RAMP]
    (tmp_path / "t.csv").write_text("\n".join(["x,label", *lines]))
    dataset = read_data("t.csv", window=4)
    assert dataset.rows.tolist() == 2 * WINDOWS
    assert dataset.labels.tolist() == ["ok", "ok", "worn", "worn"]
    with pytest.raises(QRBMError, match="lines 2 to 10: a recording of 9 samples"):
        read_data("t.csv", window=10)


def test_faults_of_a_folder(tmp_path, monkeypatch):
    def refused(message, window=4):
        with pytest.raises(QRBMError, match=message):
            read_data(tmp_path, window=window)

    refused("holds no recordings")
    record(tmp_path / "ok/1.csv", RAMP)
    refused(r"1\.csv.*: a recording of 9 samples is shorter than a window of 2048", window=None)
    refused("window must be", window=0)
    refused("window must be .* 2", window=1)
    (tmp_path / "worn").mkdir()
    refused("worn holds no recordings")
    record(tmp_path / "worn/1.csv", RAMP)
    monkeypatch.setattr(table, "MAX_VALUES", 10)
    refused("limit of 10 values")
    monkeypatch.setattr(readers, "MAX_FILE_BYTES", 10)
    refused("limit of 10 bytes")
    record(tmp_path / "loose.csv", RAMP)
    refused("beside them")


def test_a_channel_is_not_silently_ignored():
    np.savez("d.npz", signals=WINDOWS)
    with pytest.raises(QRBMError, match="no channel to pick"):
        read_data("d.npz", channel=2)


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        (("rms", "peak"), "note,PEAK,rms\nfine,0.2,0.1\n"),
        (("rms", "peak"), "rms,peak,remarks\n0.1,0.2,\n"),
        (("rms", "peak"), "0.1,0.2\n"),
        (("100", "200"), "200,100\n0.2,0.1\n"),
        (("100", "200"), "# 200 100\n0.2 0.1\n"),
        (None, "a,b\n0.1,0.2\n"),
    ],
)
def test_columns_are_matched_by_name_if_both_sides_have_names(tmp_path, columns, text):
    (tmp_path / "t.csv").write_text(text)
    model = model_of(2, columns=columns)
    assert read_data_for(model, "t.csv").inputs_for(model).tolist() == [[0.1, 0.2]]


def test_a_missing_column_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("rms,crest\n0.1,0.2\n")
    model = model_of(2, columns=("rms", "peak"))
    with pytest.raises(QRBMError, match=r"t\.csv lacks .*'peak'"):
        read_data_for(model, "t.csv").inputs_for(model)


def test_new_data_is_cut_as_in_training(tmp_path):
    model = model_of(4, window=4, channel="2", cut=True)
    record(tmp_path / "r.csv", RAMP / 2, RAMP)
    np.savez("d.npz", signals=[RAMP])
    assert read_data_for(model, "r.csv").inputs_for(model).tolist() == WINDOWS
    assert read_data_for(model, "d.npz").inputs_for(model).tolist() == WINDOWS
    assert read_data_for(model, "r.csv", channel=1).rows[0, 2] == 0.1
    uncut = model_of(4, window=4)
    with pytest.raises(QRBMError, match=r"rows of 9 values.*windows of 4 samples"):
        read_data_for(uncut, "d.npz").inputs_for(uncut)


def test_a_recording_alone_numbers_its_channels_as_it_did_in_the_folder(tmp_path):
    (tmp_path / "ok.csv").write_text("class,x,y\n7,0.5,2.5\n7,1.5,3.5\n")
    model = model_of(2, window=2, channel="2", cut=True)
    assert read_data(tmp_path, window=2, channel=2).picked == ("x",)
    assert read_data_for(model, "ok.csv").picked == ("x",)


@pytest.mark.parametrize("first", ["", "Unnamed: 0.1", "sample_id", "time", "Time (s)", "label"])
def test_indices_clocks_and_labels_are_not_channels(tmp_path, first):
    (tmp_path / "r.csv").write_text(f"{first},x,y\n7,0.5,2.5\n7,1.5,3.5\n")
    dataset = read_data("r.csv", window=2, channel=1)
    assert (dataset.rows.tolist(), dataset.picked) == ([[0.5, 1.5]], ("x",))
    with pytest.raises(QRBMError, match=r"no channel '3'\. Its channels are 'x', 'y':"):
        read_data("r.csv", window=2, channel=3)


def test_a_name_picks_a_clock_but_not_an_index(tmp_path):
    (tmp_path / "r.csv").write_text("id,time,x\n1,0.5,2.5\n2,1.5,3.5\n")
    assert read_data("r.csv", window=2, channel="time").rows.tolist() == [[0.5, 1.5]]
    with pytest.raises(QRBMError, match="no channel 'id'"):
        read_data("r.csv", window=2, channel="id")
    savemat("r.mat", {"t": -RAMP, "acc": RAMP})
    assert read_data("r.mat", window=4, channel=1).rows.tolist() == WINDOWS


@pytest.mark.parametrize(("name", "message"), [("no.csv", "No such file"), ("no.npz", "No such")])
def test_a_missing_file_is_explained(name, message):
    with pytest.raises(QRBMError, match=f"{name}.*{message}"):
        read_data(name)


def test_objects_in_a_matlab_file_are_passed_over(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def matrix(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    # A string is an object of the "opaque" class 17, whose content lies in a nameless variable.
    nameless = matrix(
        9, element(5, struct.pack("<ii", 1, 8)), element(1, b""), element(2, bytes(8))
    )
    string = matrix(17, element(1, b"note"), element(1, b"MCOS"), element(1, b"string"), nameless)
    savemat("r.mat", {"acc": RAMP})
    content = (tmp_path / "r.mat").read_bytes()
    (tmp_path / "r.mat").write_bytes(content[:128] + string + content[128:] + nameless)
    dataset = read_data("r.mat", window=4)
    assert (dataset.rows.tolist(), dataset.picked) == (WINDOWS, ("acc",))


def test_the_numeric_fields_of_a_matlab_struct_are_channels():
    savemat("r.mat", {"rig": {"rate": 8000, "note": "text", "time": RAMP, "acc": RAMP}})
    dataset = read_data("r.mat", window=4)
    assert (dataset.rows.tolist(), dataset.picked) == (WINDOWS, ("rig.acc",))
    savemat("r.mat", {"rig": {"axes": {"xy": np.c_[RAMP, -RAMP]}}, "rpm": 2 * RAMP})
    assert read_data("r.mat", window=4, channel="xy:1").rows.tolist() == WINDOWS
    assert read_data("r.mat", window=4, channel=1).picked == ("rpm",)
    assert read_data_for(model_of(4, window=4, cut=True), "r.mat").picked == ("rpm",)


def test_matlab_4_is_read():
    savemat("r.mat", {"acc": RAMP}, format="4")
    assert read_data("r.mat", window=4).rows.tolist() == WINDOWS


@pytest.mark.parametrize(
    "samples",
    [
        np.float32([0.5, -0.25]),
        np.int16([2**14, -(2**13)]),
        np.int32([2**30, -(2**29)]),
        np.uint8([192, 96]),
    ],
)
def test_wav_samples_are_shares_of_full_scale(samples):
    wavfile.write("r.wav", 8000, np.column_stack([samples[::-1], samples]))
    dataset = read_data("r.wav", window=2, channel=2)
    assert (dataset.rows.tolist(), dataset.recipe.rate) == ([[0.5, -0.25]], 8000)
    with pytest.raises(QRBMError, match="needs a channel"):
        read_data("r.wav", window=2)


def test_a_recording_at_another_rate_is_refused(tmp_path):
    wavfile.write("ok.wav", 8000, RAMP)
    wavfile.write("worn.wav", 16000, RAMP)
    model = model_of(4, window=4, cut=True, rate=8000)
    assert read_data_for(model, "ok.wav").rows.tolist() == WINDOWS
    for read in (lambda: read_data_for(model, "worn.wav"), lambda: read_data(tmp_path, window=4)):
        with pytest.raises(QRBMError, match=r"worn\.wav is sampled at 16,000 Hz, not 8,000"):
            read()


def test_an_npy_file_is_a_recording_or_a_table_without_a_header():
    np.save("r.npy", RAMP)
    assert read_data("r.npy", window=4).rows.tolist() == WINDOWS
    for matrix in (np.array([-RAMP, RAMP]), np.array([-RAMP, RAMP]).T):
        np.save("r.npy", matrix)
        assert read_data("r.npy", window=4, channel=2).rows.tolist() == WINDOWS
    np.save("t.npy", [[0.5, 1.5, 0], [2.5, 3.5, 1]])
    dataset = read_data("t.npy", label=3)
    assert (dataset.rows.tolist(), dataset.labels.tolist()) == (
        [[0.5, 1.5], [2.5, 3.5]],
        ["0", "1"],
    )

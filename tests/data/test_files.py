import bz2
import gzip
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy.io import savemat, wavfile

from qrbm_compile import QRBMError, read_data

TABLE = pd.DataFrame({"rms": [1.5, 0.25], "peak g": [-2, 3], "label": ["ok", "tooth, usé"]})
ARFF = """% It's made up.
@RELATION parts
@attribute rms numeric
@attribute 'peak g' REAL
@attribute class{ok,'tooth, usé'}

@DATA
1.5,-2,ok % Checked twice.
% A comment.
?,?,ok
0.25, 3, 'tooth, usé'
"""


def write(path, table):
    path.parent.mkdir(exist_ok=True)
    if path.suffix.lower() == ".xlsx":
        table.to_excel(path, index=False, engine="openpyxl")
    else:
        table.to_csv(path, index=False)  # It compresses by the suffix.
    return path


def assert_is_the_table(dataset):
    assert dataset.rows.tolist() == [[1.5, -2], [0.25, 3]]
    assert (dataset.labels.tolist(), dataset.recipe.columns) == ([*TABLE.label], ("rms", "peak g"))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.BZ2", "t.csv.xz", "t.csv.zip", "t.xlsx"])
def test_a_table_reads_the_same_in_any_format(tmp_path, name):
    assert_is_the_table(read_data(write(tmp_path / name, TABLE)))


def test_arff_keeps_its_line_numbers(tmp_path):
    (tmp_path / "t.arff").write_text(ARFF, encoding="utf-8")
    with pytest.warns(UserWarning, match="line 10"):
        assert_is_the_table(read_data(tmp_path / "t.arff"))


def test_a_workbook_may_have_a_title_and_more_sheets(tmp_path):
    book = Workbook()
    for row in [["Rig 7"], [], [*TABLE], [None, None, "a\nb"], *TABLE.to_numpy().tolist()]:
        book.active.append(row)
    book.create_sheet("Notes")
    book.save(tmp_path / "t.xlsx")
    with pytest.warns(UserWarning, match="line 4"), pytest.warns(UserWarning, match="first sheet"):
        assert_is_the_table(read_data(tmp_path / "t.xlsx"))


def test_parquet_keeps_its_types(tmp_path):
    pytest.importorskip("pyarrow")
    TABLE.set_axis([7, 3]).to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read_data(tmp_path / "t.parquet"))
    more = {"n": pd.array([1, None], "Int64"), "on": [True, False], "k": pd.Categorical([*"48"])}
    TABLE.assign(**more, made=pd.Timestamp(0)).to_parquet(tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match="left out 'made'|filled 1 gap"):
        dataset = read_data(tmp_path / "t.parquet")
    assert dataset.recipe.extract(dataset.rows)[:, 2:].tolist() == [[1, 1, 1, 0], [1, 0, 0, 1]]


def test_parquet_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (tmp_path / "t.parquet").write_bytes(b"PAR1")
    with pytest.raises(QRBMError, match="install pyarrow"):
        read_data(tmp_path / "t.parquet")


def test_sktime_series_are_refused_without_advice_to_name_a_label(tmp_path):
    (tmp_path / "t.ts").write_text("@data\n0.4,0.3:1\n0.7,0.8:2\n")
    with pytest.raises(QRBMError, match=r"sktime.*\.npz"):
        read_data(tmp_path / "t.ts")


def test_a_folder_may_mix_formats(tmp_path):
    samples = pd.DataFrame({"x": [0.5, 1.5]})
    for name in ["a.csv.gz", "b.zip", "c.xlsx"]:
        write(tmp_path / name, samples)
    np.save(tmp_path / "d.npy", samples.x)
    (tmp_path / "~$c.xlsx").write_text("Excel's lock")
    dataset = read_data(tmp_path, window=2)
    assert (dataset.rows.tolist(), dataset.labels.tolist()) == ([[0.5, 1.5]] * 4, [*"abcd"])


def test_an_archive_holds_one_table_beside_its_notes(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name in ["__MACOSX/._t.csv", "README.txt", "data/t.csv"]:
            archive.writestr(name, TABLE.to_csv(index=False))
    assert_is_the_table(read_data(tmp_path / "t.zip"))
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("test.csv", "")
    with pytest.raises(QRBMError, match="holds 2 files"):
        read_data(tmp_path / "t.zip")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip", "t.xlsx"])
@pytest.mark.parametrize(
    ("limit", "size"), [("readers.MAX_FILE_BYTES", 15_000), ("table.MAX_VALUES", 999)]
)
def test_limits_hold_for_what_a_file_unpacks_to(tmp_path, monkeypatch, name, limit, size):
    path = write(tmp_path / name, pd.DataFrame({"x": [0.1234567890123] * 1000}))
    assert path.stat().st_size < 15_000
    monkeypatch.setattr(f"qrbm_compile.data.{limit}", size)
    with pytest.raises(QRBMError, match=f"limit (of|is) {size:,}"):
        read_data(path)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_download_that_was_cut_short_is_refused(tmp_path, suffix, module):
    (path := tmp_path / f"t.csv.{suffix}").write_bytes(module.compress(b"1.5,2.5\n" * 999)[:-9])
    with pytest.raises(QRBMError, match="damaged"):
        read_data(path)


@pytest.mark.parametrize("suffix", ["zip", "xlsx", "wav", "npy", "gz"])
def test_a_file_of_another_kind_is_refused(tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_text("1.5,2.5\n" * 9)
    with pytest.raises(QRBMError, match=f"t.{suffix} is damaged or is not a .{suffix} file"):
        read_data(tmp_path / f"t.{suffix}")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
@pytest.mark.parametrize("name", ["r.wav", "r.npy", "r.mat"])
def test_a_compressed_recording_has_the_same_samples(tmp_path, name, suffix, module):
    samples = np.random.default_rng(0).normal(size=64)
    wavfile.write(tmp_path / "r.wav", 8000, samples)
    np.save(tmp_path / "r.npy", samples)
    savemat(tmp_path / "r.mat", {"acc": samples})
    (path := tmp_path / f"{name}.{suffix}").write_bytes(
        module.compress((tmp_path / name).read_bytes())
    )
    assert np.array_equal(read_data(path, window=8).rows.ravel(), samples)


@pytest.mark.parametrize("name", ["r.wav", "r.npy", "r.mat", "r.npz"])
def test_the_limit_on_values_holds_for_arrays(tmp_path, monkeypatch, name):
    wavfile.write(tmp_path / "r.wav", 8000, np.zeros(64))
    np.save(tmp_path / "r.npy", np.zeros(64))
    savemat(tmp_path / "r.mat", {"acc": np.zeros(64)}, do_compression=True)
    np.savez_compressed(tmp_path / "r.npz", signals=np.zeros(64))
    monkeypatch.setattr("qrbm_compile.data.table.MAX_VALUES", 63)
    with pytest.raises(QRBMError, match="limit of 63 values"):
        read_data(tmp_path / name, window=8)

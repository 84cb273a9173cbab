import json
from pathlib import Path

import numpy as np
import pytest

import qrbm_compile as qrbm
from tests.runtime.conftest import inputs

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("kind", ["result", "samples"])
def test_stored_files_open_whole(kind, version, tmp_path):
    path = FIXTURES / f"{kind}_format_{version}.npz"
    qrbm.load_result(path).save(tmp_path / "again.npz")
    with np.load(path) as stored, np.load(tmp_path / "again.npz") as again:
        assert stored["version"] == version
        for name in set(stored) - {"version"}:
            np.testing.assert_array_equal(again[name], stored[name])


@pytest.mark.parametrize(("version", "units"), [(1, [0, 1, 2]), (2, [0, 2])])
def test_a_stored_result_gives_its_samples(version, units):
    result = qrbm.load_result(FIXTURES / f"result_format_{version}.npz")
    shares = result.samples(0).mean(axis=1)
    np.testing.assert_allclose(shares[:, units], result.layers[0].raw[:, units])
    assert result.joint == (version == 1)
    assert result.extra["row_numbers"].tolist() == [1, 2]


def test_an_exact_result_comes_back(two_layers, tmp_path):
    result = qrbm.run(two_layers, inputs(2, 5), "exact")
    result.save(tmp_path / "exact.npz")
    loaded = qrbm.load_result(tmp_path / "exact.npz")
    assert (repr(loaded), loaded.provenance) == (repr(result), result.provenance)
    np.testing.assert_array_equal(loaded.probabilities, result.probabilities)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 4}, "newer than this release"),
        ({"provenance": None}, "not a result file"),
        ({"provenance": json.dumps([1])}, "damaged"),
        ({"layer2_raw": None}, "damaged.*layer2_raw"),
        ({"layer1_units": [0, 7]}, "damaged.*layer1_units"),
        ({"shots": 100}, "damaged.*layer1_packed"),
    ],
)
def test_other_files_are_refused(changes, cause, tmp_path):
    with np.load(FIXTURES / "result_format_2.npz") as stored:
        arrays = {name: value for name, value in {**stored, **changes}.items() if value is not None}
    np.savez(tmp_path / "changed.npz", **arrays)
    with pytest.raises(qrbm.QRBMError, match=cause):
        qrbm.load_result(tmp_path / "changed.npz")

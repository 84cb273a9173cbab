import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from qrbm_compile.ir import ProductLayer, kernels
from qrbm_compile.ir.wiring import Wiring


def wide(kernel, rows=70, n=130, m=1000):
    """Large enough for several blocks of rows, and for two threads."""
    rng = np.random.default_rng(0)
    x, matrix = rng.random((rows, n)), rng.normal(0, 0.1, (n, m))
    if kernel is kernels.product:
        return x, np.pi / 2 + matrix, rng.normal(0, 0.1, n)
    return x, matrix, rng.normal(size=m)


def dense(kernel, x, matrix, vector):
    return kernel(x, matrix, vector, Wiring.of(matrix.shape))


def formula(kernel, x, matrix, vector, mask):
    if kernel is kernels.product:
        return np.array(
            [
                (np.sin(u[:, None] + matrix) ** 2).prod(0, where=mask)
                for u in vector * np.arcsin(x**0.5)
            ]
        )
    turns = np.exp(1j * matrix)
    products = np.array([(1 - row + row * turns).prod(0, where=mask) for row in x[:, :, None]])
    return (1 + (np.exp(1j * vector) * products).imag) / 2


@pytest.mark.parametrize("kernel", [kernels.rotation, kernels.product])
@pytest.mark.parametrize("density", [1, 0.02])
def test_wide_layers_match_the_formula_and_its_slope(kernel, density):
    x, matrix, vector = wide(kernel)
    mask = np.random.default_rng(2).random(matrix.shape) < density
    wiring = Wiring.of(mask.shape, None if mask.all() else mask)
    arguments = x, wiring.pack(matrix), vector
    assert arguments[1].size == mask.sum()
    outputs, backward = kernel(*arguments, wiring)
    np.testing.assert_allclose(outputs, formula(kernel, x, matrix, vector, mask), rtol=1e-10)

    rng = np.random.default_rng(1)
    d_outputs = rng.normal(size=outputs.shape)
    for index, gradient in enumerate(backward(d_outputs)):
        step = 1e-7 * rng.normal(size=gradient.shape)
        ahead, behind = (
            kernel(
                *(a + sign * step if i == index else a for i, a in enumerate(arguments)), wiring
            )[0]
            for sign in (1, -1)
        )
        expected = (d_outputs * (ahead - behind)).sum() / 2
        assert (gradient * step).sum() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kernel", [kernels.rotation, kernels.product])
def test_results_do_not_depend_on_threads(kernel, monkeypatch):
    def everything(_=None):
        outputs, backward = dense(kernel, *wide(kernel))
        return np.concatenate([array.ravel() for array in (outputs, *backward(outputs))])

    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    alone = everything()
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
    with ThreadPoolExecutor(3) as callers:
        assert all(np.array_equal(alone, shared) for shared in callers.map(everything, range(3)))


def test_memory_stays_far_below_rows_times_weights():
    x, angles, scale = wide(kernels.product)
    dense(kernels.product, x, angles, scale)  # Compiling takes memory of its own.
    tracemalloc.start()
    dense(kernels.product, x, angles, scale)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * angles.nbytes / 10


def test_tiny_outputs_keep_their_precision():
    layer = ProductLayer(np.full((2048, 1), 1.0), 0)
    assert np.log(layer.probabilities(np.zeros(2048))) == pytest.approx(4096 * np.log(np.sin(1)))


def test_gradients_are_right_where_a_factor_vanishes():
    x, one = np.array([[0.5, 1.0]]), np.ones((1, 1))
    # F = ½(1 + e^(i·w0)) · e^(i·w1), which at w0 = π has slope −(i/2) · e^(i·w1).
    _, d_weights, _ = dense(kernels.rotation, x, np.array([[np.pi], [0.3]]), np.zeros(1))[1](one)
    np.testing.assert_allclose(d_weights, [[-np.cos(0.3) / 4], [0]], atol=1e-12)
    gradients = dense(kernels.product, np.array([[0.0, 1.0]]), np.zeros((2, 1)), np.ones(2))[1](one)
    assert not any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize(
    ("folder", "obstacle"),
    [
        ("file/cache", ""),
        ("cache", "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (0, 0)); "),
    ],
    ids=["no folder can be made", "every write fails"],
)
def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path, folder, obstacle):
    (tmp_path / "file").touch()
    only_there = {
        "NUMBA_CACHE_DIR": str(tmp_path / folder),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    code = "import qrbm_compile as q; print(q.ProductLayer([[0]]).probabilities([0.25]).item())"
    command = [sys.executable, "-B", "-c", obstacle + code]
    assert float(subprocess.check_output(command, env=os.environ | only_there)) == pytest.approx(
        0.25
    )
    assert not list(tmp_path.rglob("*.nbc"))

"""The closed forms of both layers and their gradients, with no rows × n × m array.

`rotation` and `product` return the probabilities and a `backward` function, which maps a gradient
with respect to them to the gradients with respect to the three arguments. They work in the
precision of their arguments, take the weights as `wiring` packs them, and check nothing.

Both closed forms are products of factors of modulus at most 1. So no partial product is smaller
than the result, and a derivative is the result times one factor's logarithmic derivative.

The inner loops run over rows, so they compile to vector instructions whatever the mask. They take
their arrays transposed, with one column for each row of data. Threads are Python's own, on kernels
that release the GIL: Numba's threading layers do not survive both forks and concurrent calls. Each
number is summed by one thread, so results do not depend on how many there are.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from qrbm_compile.ir.wiring import Array, Wiring

Kernel = Callable[..., None]
Backward = Callable[[Array], tuple[Array, Array, Array]]

_BLOCK = 256  # Rows are taken in blocks, so that their outputs stay in the processor's cache.
_TERMS_PER_THREAD = 2**22  # With fewer, starting a thread costs more than it saves.
NUMBA_OPTIONS: Any = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}


def rotation(x: Array, weights: Array, bias: Array, wiring: Wiring) -> tuple[Array, Backward]:
    """P_j = (1 + Im F_j) / 2, where F_j = e^(i·bias_j) · Π_i (1 − x_i + x_i · e^(i·weights_ij))."""
    on = _transposed(x)
    factors = *_links(weights, wiring), on
    real, imag = (np.repeat(part(bias)[:, None], len(x), axis=1) for part in (np.cos, np.sin))
    terms = len(x) * weights.size
    _share(_rotation_forward, len(x), terms, *factors, real, imag)

    def backward(d_output: Array) -> tuple[Array, Array, Array]:
        d_real, d_imag = (_transposed(part.T * d_output / 2) for part in (real, imag))
        d_on, d_weights = np.zeros_like(on), np.zeros(weights.size, weights.dtype)
        _share(_rotation_backward, len(on), terms, *factors, d_real, d_imag, d_on, d_weights)
        return d_on.T, d_weights.reshape(weights.shape), d_real.sum(axis=1)

    return ((1 + imag.T) / 2).clip(0, 1), backward


def product(x: Array, angles: Array, scale: Array, wiring: Wiring) -> tuple[Array, Backward]:
    """P_j = Π_i sin²(turn_i + angles_ij), where turn_i = scale_i · arcsin √x_i."""
    arcs = np.arcsin(np.sqrt(x))
    turns = _transposed(scale * arcs)
    factors = *_links(angles, wiring), np.cos(turns), np.sin(turns)
    amplitudes = np.ones((wiring.shape[1], len(x)), x.dtype)
    terms = len(x) * angles.size
    _share(_product_forward, len(x), terms, *factors, amplitudes)
    output = np.minimum(amplitudes.T**2, 1)

    def backward(d_output: Array) -> tuple[Array, Array, Array]:
        d_turns, d_angles = np.zeros_like(turns), np.zeros(angles.size, angles.dtype)
        d_logs = _transposed(2 * output * d_output)
        _share(_product_backward, len(turns), terms, *factors, d_logs, d_turns, d_angles)
        d_x = d_turns.T * scale / (2 * np.sqrt(np.maximum(x * (1 - x), 1e-12)))
        return d_x, d_angles.reshape(angles.shape), (d_turns.T * arcs).sum(axis=0)

    return output, backward


def _transposed(array: Array) -> Array:
    """Numba compiles once for each memory layout, so the loops always get the same one."""
    return np.require(array.T, requirements=["C", "W"])


def _links(weights: Array, wiring: Wiring) -> tuple[Array, Array | None, Array, Array]:
    """The weights as the loops take them. A dense layer needs no list of their hidden units."""
    hidden = None if wiring.mask is None else wiring.hidden
    return wiring.starts, hidden, np.cos(weights).ravel(), np.sin(weights).ravel()


def _share(kernel: Kernel, count: int, terms: int, *arrays: Array | None) -> None:
    """Run `kernel` over range(count), split between as many threads as the work deserves."""
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]  # joblib sets it too.
    threads = min(cores, count, terms // _TERMS_PER_THREAD)
    if threads <= 1:
        return kernel(0, count, *arrays)
    edges = [count * part // threads for part in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda start, stop: kernel(start, stop, *arrays), edges, edges[1:]))


def jitted(loops: Kernel) -> Kernel:
    """`loops`, compiled on first use. The cache on disk only saves time, so it may fail."""
    uncached: Kernel = numba.njit(**NUMBA_OPTIONS)(loops)
    try:
        cached = numba.njit(cache=True, **NUMBA_OPTIONS)(loops)
    except RuntimeError:  # Numba found no folder that it may write to.
        return uncached

    def kernel(*arguments: Any) -> None:
        try:
            cached(*arguments)
        except OSError:  # Reading or writing the cache failed, before the loops began.
            uncached(*arguments)

    return kernel


@jitted
def _rotation_forward(
    start: int,
    stop: int,
    starts: Array,
    hidden: Array | None,
    cosines: Array,
    sines: Array,
    on: Array,
    real: Array,
    imag: Array,
) -> None:
    """Multiply rows start..stop of real + i·imag by every factor 1 − on + on · (cos + i·sin)."""
    for first in range(start, stop, _BLOCK):
        rows = range(np.uint64(first), np.uint64(min(first + _BLOCK, stop)))
        for i in range(len(on)):
            for k in range(starts[i], starts[i + 1]):
                j = k - starts[i] if hidden is None else hidden[k]
                cos, sin = cosines[k], sines[k]
                for row in rows:
                    p, re, im = on[i, row], real[j, row], imag[j, row]
                    a, b = np.float32(1) - p + p * cos, p * sin
                    real[j, row], imag[j, row] = re * a - im * b, re * b + im * a


@jitted
def _rotation_backward(
    start: int,
    stop: int,
    starts: Array,
    hidden: Array | None,
    cosines: Array,
    sines: Array,
    on: Array,
    real: Array,
    imag: Array,
    d_on: Array,
    d_weights: Array,
) -> None:
    """The gradients of Im(real + i·imag) for visibles start..stop."""
    for first in range(0, on.shape[1], _BLOCK):
        rows = range(np.uint64(first), np.uint64(min(first + _BLOCK, on.shape[1])))
        for i in range(start, stop):
            for k in range(starts[i], starts[i + 1]):
                j = k - starts[i] if hidden is None else hidden[k]
                cos, sin, total = cosines[k], sines[k], np.float32(0)
                for row in rows:
                    p, re, im = on[i, row], real[j, row], imag[j, row]
                    a, b = np.float32(1) - p + p * cos, p * sin
                    inverse = np.float32(1) / max(a * a + b * b, np.float32(1e-36))
                    others_re, others_im = (re * a + im * b) * inverse, (im * a - re * b) * inverse
                    total += p * (others_re * cos - others_im * sin)
                    d_on[i, row] += others_re * sin + others_im * cos - others_im
                d_weights[k] += total


@jitted
def _product_forward(
    start: int,
    stop: int,
    starts: Array,
    hidden: Array | None,
    cosines: Array,
    sines: Array,
    cos_turn: Array,
    sin_turn: Array,
    out: Array,
) -> None:
    """Multiply rows start..stop of `out` by every factor sin(turn + angle)."""
    for first in range(start, stop, _BLOCK):
        rows = range(np.uint64(first), np.uint64(min(first + _BLOCK, stop)))
        for i in range(len(cos_turn)):
            for k in range(starts[i], starts[i + 1]):
                j = k - starts[i] if hidden is None else hidden[k]
                cos, sin = cosines[k], sines[k]
                for row in rows:
                    out[j, row] *= sin_turn[i, row] * cos + cos_turn[i, row] * sin


@jitted
def _product_backward(
    start: int,
    stop: int,
    starts: Array,
    hidden: Array | None,
    cosines: Array,
    sines: Array,
    cos_turn: Array,
    sin_turn: Array,
    d_logs: Array,
    d_turns: Array,
    d_angles: Array,
) -> None:
    """Sum d_logs · cot(turn + angle) over units and over rows, for visibles start..stop."""
    for first in range(0, d_logs.shape[1], _BLOCK):
        rows = range(np.uint64(first), np.uint64(min(first + _BLOCK, d_logs.shape[1])))
        for i in range(start, stop):
            for k in range(starts[i], starts[i + 1]):
                j = k - starts[i] if hidden is None else hidden[k]
                cos, sin, total = cosines[k], sines[k], np.float32(0)
                for row in rows:
                    c, s = cos_turn[i, row], sin_turn[i, row]
                    sine, cosine = s * cos + c * sin, c * cos - s * sin
                    term = d_logs[j, row] * cosine / (sine if sine else np.float32(1))
                    total += term
                    d_turns[i, row] += term
                d_angles[k] += total

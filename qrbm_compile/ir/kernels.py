"""The closed forms of both layers and their gradients, with no rows × n × m array.

`rotation` and `product` return the probabilities and a `backward` function, which maps a gradient
with respect to them to the gradients with respect to the three arguments. They work in the
precision of their arguments, take the weights as `wiring` packs them, and check nothing.

Both closed forms are products of factors of modulus at most 1. So no partial product is smaller
than the result, and a derivative is the result times one factor's logarithmic derivative.

The inner loops run over hidden units and compile to vector instructions. Threads are Python's own,
on kernels that release the GIL: Numba's threading layers do not survive both forks and concurrent
calls. Each number is summed by one thread, so results do not depend on how many there are.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from qrbm_compile.ir.wiring import Array, Wiring

Kernel = Callable[..., None]
Backward = Callable[[Array], tuple[Array, Array, Array]]

_CACHED_OUTPUTS = 2**16  # Rows are taken in blocks whose outputs stay in the processor's cache.
_TERMS_PER_THREAD = 2**22  # With fewer, starting a thread costs more than it saves.
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def rotation(x: Array, weights: Array, bias: Array, wiring: Wiring) -> tuple[Array, Backward]:
    """P_j = (1 + Im F_j) / 2, where F_j = e^(i·bias_j) · Π_i (1 − x_i + x_i · e^(i·weights_ij))."""
    x = np.require(x, requirements=["C", "W"])  # One memory layout, so one compilation.
    factors = *_links(weights, wiring), x, 1 - x
    real, imag = (np.tile(part(bias), (len(x), 1)) for part in (np.cos, np.sin))
    terms = len(x) * weights.size
    _share(_rotation_forward, len(x), terms, *factors, real, imag)

    def backward(d_output: Array) -> tuple[Array, Array, Array]:
        d_real, d_imag = real * d_output / 2, imag * d_output / 2
        d_x, d_weights = np.empty_like(x), np.zeros(weights.size, weights.dtype)
        _share(_rotation_backward, x.shape[1], terms, *factors, d_real, d_imag, d_x, d_weights)
        return d_x, d_weights.reshape(weights.shape), d_real.sum(axis=0)

    return ((1 + imag) / 2).clip(0, 1), backward


def product(x: Array, angles: Array, scale: Array, wiring: Wiring) -> tuple[Array, Backward]:
    """P_j = Π_i sin²(turn_i + angles_ij), where turn_i = scale_i · arcsin √x_i."""
    arcs = np.arcsin(np.sqrt(x, order="C"))
    turns = scale * arcs
    factors = *_links(angles, wiring), np.cos(turns), np.sin(turns)
    amplitudes = np.ones((len(x), wiring.shape[1]), x.dtype)
    terms = len(x) * angles.size
    _share(_product_forward, len(x), terms, *factors, amplitudes)
    output = np.minimum(amplitudes**2, 1)

    def backward(d_output: Array) -> tuple[Array, Array, Array]:
        d_turns, d_angles = np.empty_like(turns), np.zeros(angles.size, angles.dtype)
        d_logs = 2 * output * d_output
        _share(_product_backward, x.shape[1], terms, *factors, d_logs, d_turns, d_angles)
        d_x = d_turns * scale / (2 * np.sqrt(np.maximum(x * (1 - x), 1e-12)))
        return d_x, d_angles.reshape(angles.shape), (d_turns * arcs).sum(axis=0)

    return output, backward


def _links(weights: Array, wiring: Wiring) -> tuple[Array, Array | None, Array, Array]:
    """The weights as the loops take them. Numba compiles a vectorised loop for `hidden` None."""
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


def _kernel(loops: Kernel) -> Kernel:
    """`loops`, compiled on first use. The cache on disk only saves time, so it may fail."""
    uncached: Kernel = numba.njit(**_OPTIONS)(loops)
    try:
        cached = numba.njit(cache=True, **_OPTIONS)(loops)
    except RuntimeError:  # Numba found no folder that it may write to.
        return uncached

    def kernel(*arguments: Any) -> None:
        try:
            cached(*arguments)
        except OSError:  # Reading or writing the cache failed, before the loops began.
            uncached(*arguments)

    return kernel


@_kernel
def _rotation_forward(
    start: int,
    stop: int,
    starts: Array,
    hidden: Array | None,
    cosines: Array,
    sines: Array,
    on: Array,
    off: Array,
    real: Array,
    imag: Array,
) -> None:
    """Multiply rows start..stop of real + i·imag by every factor off + on · (cos + i·sin)."""
    block = 1 + _CACHED_OUTPUTS // real.shape[1]
    for first in range(start, stop, block):
        for i in range(on.shape[1]):
            cos, sin = cosines[starts[i] : starts[i + 1]], sines[starts[i] : starts[i + 1]]
            for row in range(first, min(first + block, stop)):
                p, q = on[row, i], off[row, i]
                for k in range(len(cos)):
                    j = k if hidden is None else hidden[starts[i] + k]
                    a, b = q + p * cos[k], p * sin[k]
                    re, im = real[row, j], imag[row, j]
                    real[row, j], imag[row, j] = re * a - im * b, re * b + im * a


@_kernel
def _rotation_backward(
    start: int,
    stop: int,
    starts: Array,
    hidden: Array | None,
    cosines: Array,
    sines: Array,
    on: Array,
    off: Array,
    real: Array,
    imag: Array,
    d_x: Array,
    d_weights: Array,
) -> None:
    """The gradients of Im(real + i·imag) for visibles start..stop."""
    rows, m = real.shape
    block = 1 + _CACHED_OUTPUTS // m
    for first in range(0, rows, block):
        for i in range(start, stop):
            own = slice(starts[i], starts[i + 1])
            cos, sin, d_own = cosines[own], sines[own], d_weights[own]
            for row in range(first, min(first + block, rows)):
                p, q, total = on[row, i], off[row, i], np.float32(0)
                for k in range(len(cos)):
                    j = k if hidden is None else hidden[starts[i] + k]
                    a, b = q + p * cos[k], p * sin[k]
                    inverse = np.float32(1) / max(a * a + b * b, np.float32(1e-36))
                    others_re = (real[row, j] * a + imag[row, j] * b) * inverse
                    others_im = (imag[row, j] * a - real[row, j] * b) * inverse
                    d_own[k] += p * (others_re * cos[k] - others_im * sin[k])
                    total += others_re * sin[k] + others_im * cos[k] - others_im
                d_x[row, i] = total


@_kernel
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
    block = 1 + _CACHED_OUTPUTS // out.shape[1]
    for first in range(start, stop, block):
        for i in range(cos_turn.shape[1]):
            cos, sin = cosines[starts[i] : starts[i + 1]], sines[starts[i] : starts[i + 1]]
            for row in range(first, min(first + block, stop)):
                c, s = cos_turn[row, i], sin_turn[row, i]
                for k in range(len(cos)):
                    j = k if hidden is None else hidden[starts[i] + k]
                    out[row, j] *= s * cos[k] + c * sin[k]


@_kernel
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
    rows, m = d_logs.shape
    block = 1 + _CACHED_OUTPUTS // m
    for first in range(0, rows, block):
        for i in range(start, stop):
            own = slice(starts[i], starts[i + 1])
            cos, sin, d_own = cosines[own], sines[own], d_angles[own]
            for row in range(first, min(first + block, rows)):
                c, s, total = cos_turn[row, i], sin_turn[row, i], np.float32(0)
                for k in range(len(cos)):
                    j = k if hidden is None else hidden[starts[i] + k]
                    sine = s * cos[k] + c * sin[k]
                    cosine = c * cos[k] - s * sin[k]
                    term = d_logs[row, j] * cosine / (sine if sine else np.float32(1))
                    d_own[k] += term
                    total += term
                d_turns[row, i] = total

"""Evaluation of both layers, without a rows × n × m array."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def _rotation(x, turn, out):
    for r in range(x.shape[0]):
        for i in range(x.shape[1]):
            for j in range(out.shape[1]):
                out[r, j] *= 1 - x[r, i] + x[r, i] * turn[i, j]


@numba.njit(cache=True, nogil=True)
def _product(sin_u, cos_u, sin_a, cos_a, out):
    for r in range(sin_u.shape[0]):
        for i in range(sin_u.shape[1]):
            for j in range(out.shape[1]):
                out[r, j] *= sin_u[r, i] * cos_a[i, j] + cos_u[r, i] * sin_a[i, j]


def rotation(x, weights, bias):
    out = np.tile(np.exp(1j * bias), (len(x), 1))
    _rotation(np.array(x, order="C"), np.exp(1j * weights), out)
    return np.clip((1 + out.imag) / 2, 0, 1), None


def product(x, angles, scale):
    u = np.ascontiguousarray(scale * np.arcsin(np.sqrt(x)))
    out = np.ones((len(x), angles.shape[1]))
    _product(np.sin(u), np.cos(u), np.sin(angles), np.cos(angles), out)
    return np.clip(out**2, 0, 1), None

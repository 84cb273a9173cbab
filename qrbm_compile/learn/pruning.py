"""Choosing each unit's inputs by training with all of them, and dropping the weakest in rounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qrbm_compile.ir.wiring import Array, Wiring
from qrbm_compile.learn.neurons import Units


def pruned(layers: Sequence[Units], x: Array, fan_ins: Sequence[int]) -> list[Units]:
    """The layers with only the inputs that move each unit the most, over the rows `x`.

    A hidden unit that the next layer no longer reads loses all its inputs.
    """
    inputs = [x]
    for layer in layers[:-1]:
        inputs.append(layer.forward(inputs[-1])[0])
    result: list[Units] = []
    read: Array = np.ones(layers[-1].wiring.shape[1], bool)
    for layer, x, fan_in in reversed([*zip(layers, inputs, fan_ins, strict=True)]):
        layer = layer.centred(x)  # Dropping an input then leaves the unit's mean angle as it is.
        matrix = layer.wiring.unpack(layer.matrix)
        present = layer.wiring.unpack(np.ones_like(layer.matrix, bool))
        effects = np.where(present, abs(matrix) * layer.spreads(x)[:, None], -1)
        mask = np.zeros_like(present)
        np.put_along_axis(mask, np.argsort(-effects, axis=0, kind="stable")[:fan_in], read, axis=0)
        wiring, read = Wiring.of(mask.shape, mask), np.asarray(mask.any(axis=1))
        result.insert(0, replace(layer, matrix=wiring.pack(matrix), wiring=wiring))
    return result

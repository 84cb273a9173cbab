"""Choosing each unit's inputs by a linear model, where rows are too few to prune a network.

Every unit works for one class. Layer by layer, a linear model of each class is pruned to as many
inputs as the class's units can read between them, and those inputs are dealt out in runs. The units
start at that model's weights. Descent then moves the weights, and leaves the masks as they are.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.svm import LinearSVC

from qrbm_compile.ir.arrays import Indices, Mask
from qrbm_compile.ir.wiring import Array, Wiring
from qrbm_compile.learn.neurons import Units
from qrbm_compile.learn.rows import sample_rows

_SAMPLE_VALUES = 2**20  # The linear models see about this many, and at least 512 rows.
_PRUNING_ROUNDS = 16
_FIRST_RIDGE, _LATER_RIDGE = 30.0, 240.0  # On the weights of inputs with a variance of 1.
_FEWEST_UNITS = 4  # For each class in a hidden layer, where there is room.
_SMOOTHING = 3.0  # In features, if neighbouring features were perfectly correlated.
_JITTER = 2.0  # The relative spread of the weights of units that share inputs.


def sparse_layers(
    kind: type[Units],
    inputs: Array,
    labels: Indices,
    hidden: Sequence[int],
    fan_in: int,
    rng: np.random.Generator,
) -> list[Units]:
    """Hidden layers of at most the given sizes, with no unused unit, then one unit per class."""
    sample = sample_rows(labels, max(512, _SAMPLE_VALUES // inputs.shape[1]), rng)
    x, members = inputs[sample], labels[sample]
    directions, masks = list[Array](), list[Mask]()
    for size in [*hidden, int(labels.max()) + 1]:
        offsets = kind.coordinates(x) - kind.coordinates(x).mean(axis=0)
        if not masks:
            offsets = _smooth(offsets)
        ridge = _LATER_RIDGE if masks else _FIRST_RIDGE
        direction, mask = _deal(offsets, members, size, min(fan_in, x.shape[1]), ridge, rng)
        directions.append(direction)
        masks.append(mask)
        x = _start(kind, x, direction, mask).forward(x)[0]

    used: list[Array] = [np.ones(x.shape[1], bool)]
    for mask in masks[:0:-1]:
        used.insert(0, np.asarray(mask[:, used[0]].any(axis=1)))
    used.insert(0, np.ones(inputs.shape[1], bool))

    x, layers = inputs[sample], list[Units]()
    for depth, (direction, mask) in enumerate(zip(directions, masks, strict=True)):
        part = np.ix_(used[depth], used[depth + 1])
        layers.append(_start(kind, x, direction[part], mask[part]))
        x = layers[-1].forward(x)[0]
    return layers


def useful_sizes(sizes: Sequence[int], fan_in: int) -> list[int]:
    """The hidden layers' sizes, cut to the units that it takes each class to read the layer before.

    A class gets no more units than its output can reach.
    """
    each, *hidden, classes = sizes
    useful = []
    for depth, size in enumerate(hidden):
        reach = fan_in ** (len(hidden) - depth)
        each = min(max(ceil(each / fan_in), _FEWEST_UNITS), reach, ceil(size / classes))
        useful.append(min(size, each * classes))
    return useful


def _smooth(offsets: Array) -> Array:
    """Average neighbouring features as far as they are correlated, as the lines of a spectrum are.

    With fewer rows than features, this keeps single features that agree with the labels by chance
    from being chosen. It leaves features in no particular order as they are.
    """
    standard = offsets / (offsets.std(axis=0) + 1e-9)
    correlation = (standard[:, 1:] * standard[:, :-1]).mean()
    return np.asarray(gaussian_filter1d(offsets, max(_SMOOTHING * correlation, 1e-3), axis=1))


def _deal(
    offsets: Array, labels: Indices, size: int, fan_in: int, ridge: float, rng: np.random.Generator
) -> tuple[Array, Mask]:
    """The directions and the mask of `size` units, which take the classes in turn."""
    n, classes = offsets.shape[1], labels.max() + 1
    directions, mask = np.zeros((n, size), offsets.dtype), np.zeros((n, size), bool)
    for label in range(min(classes, size)):
        units = np.arange(label, size, classes)
        chosen, weights = _prune(offsets, labels == label, min(n, len(units) * fan_in), ridge)
        runs = (np.arange(len(units)) * len(chosen) // len(units))[:, None] + np.arange(fan_in)
        runs %= len(chosen)
        shared = runs.size > n  # Units that share inputs must start apart.
        jitter = _JITTER * rng.normal(size=runs.shape) * shared * (weights**2).mean() ** 0.5
        mask[chosen[runs], units[:, None]] = True
        directions[chosen[runs], units[:, None]] = weights[runs] + jitter
    return directions / (np.linalg.norm(directions, axis=0) + 1e-30), mask


def _prune(offsets: Array, members: Mask, count: int, ridge: float) -> tuple[Indices, Array]:
    """The `count` inputs that best tell the members from the other rows, and their weights."""
    standard = offsets / (offsets.std() + 1e-30)
    spreads, chosen = standard.std(axis=0), np.arange(offsets.shape[1])
    model = LinearSVC(C=0.5 / ridge, dual=False, intercept_scaling=10, random_state=0)
    for kept in np.unique(np.geomspace(count, len(chosen), _PRUNING_ROUNDS).round())[::-1]:
        if kept < len(chosen):
            effects = np.abs(model.coef_[0]) * spreads[chosen]
            chosen = np.sort(chosen[np.argsort(-effects, kind="stable")[: int(kept)]])
        model.fit(standard[:, chosen], members)
    return chosen, model.coef_[0]


def _start(kind: type[Units], x: Array, directions: Array, mask: Mask) -> Units:
    coordinates = kind.coordinates(x)
    centre = coordinates.mean(axis=0)
    return kind.hidden(centre, coordinates - centre, directions, Wiring.of(mask.shape, mask))

"""Layers while they are being trained: where they start, and the coordinates they move in."""

import numpy as np

from qrbm_compile.ir import ProductLayer, RotationLayer, kernels

T = dict(rot_gain=1.0, prod_gain=0.7, rot_rate=1.0, prod_rate=0.3, scale_rate=1.0, mix=0.5)


class RotationUnits:
    def __init__(self, x, mixtures):
        self.centre = x.mean(axis=0)
        directions = mixtures(x - self.centre)
        spread = (
            np.sqrt(
                ((x - self.centre) @ directions).var(axis=0).mean()
                + (self.centre * (1 - self.centre) @ directions**2).mean()
            )
            + 1e-6
        )
        self.parameters = [
            directions * (T["rot_gain"] / spread),
            np.zeros(directions.shape[1], x.dtype),
        ]
        self.steps = [T["rot_rate"] * 4 / x.shape[1], 1.0]

    def arguments(self):
        weights, phase = self.parameters
        return weights, phase - self.centre @ weights

    def forward(self, x):
        output, pull = kernels.rotation(x, *self.arguments())

        def backward(d_output):
            d_x, d_weights, d_bias = pull(d_output)
            d_weights -= np.outer(self.centre, d_bias)
            return d_x, [d_weights, d_bias]

        return output, backward

    def freeze(self):
        return RotationLayer(*self.arguments())


class ProductUnits:
    def __init__(self, x, mixtures):
        arcs = np.arcsin(np.sqrt(x))
        self.centre = arcs.mean(axis=0)
        scale = min(T["prod_gain"] / (np.sqrt(arcs.var(axis=0).sum()) + 1e-6), 1e3)
        self.parameters = [
            np.pi / 2 - mixtures(scale * (arcs - self.centre)),
            np.full(x.shape[1], scale, x.dtype),
        ]
        self.steps = [T["prod_rate"] * 4 / x.shape[1], T["scale_rate"] * scale]

    def arguments(self):
        angles, scale = self.parameters
        return angles - (scale * self.centre)[:, None], scale

    def forward(self, x):
        output, pull = kernels.product(x, *self.arguments())

        def backward(d_output):
            d_x, d_angles, d_scale = pull(d_output)
            return d_x, [d_angles, d_scale - self.centre * d_angles.sum(axis=1)]

        return output, backward

    def freeze(self):
        return ProductLayer(*self.arguments())


NEURONS = {"rotation": RotationUnits, "product": ProductUnits}

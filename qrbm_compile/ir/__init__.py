"""The models that the compiler takes: frozen values with their exact evaluation, and no Cirq."""

from qrbm_compile.ir.arrays import check_inputs, scale_inputs
from qrbm_compile.ir.boltzmann import BoltzmannMachine
from qrbm_compile.ir.kinds import KINDS
from qrbm_compile.ir.layers import Layer, Network, ProductLayer, RotationLayer

__all__ = [
    "KINDS",
    "BoltzmannMachine",
    "Layer",
    "Network",
    "ProductLayer",
    "RotationLayer",
    "check_inputs",
    "scale_inputs",
]

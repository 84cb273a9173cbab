"""From a layer to H, Ry and CNOT. Each kind of layer has one file here."""

from typing import Any

from qrbm_compile.ir import BoltzmannMachine, Layer, ProductLayer, RotationLayer
from qrbm_compile.passes.decompose.boltzmann import Boltzmann
from qrbm_compile.passes.decompose.kind import Kind
from qrbm_compile.passes.decompose.product import Product
from qrbm_compile.passes.decompose.rotation import Rotation

AnyKind = Kind[Any]


def decompose(source: Layer | BoltzmannMachine, *, tolerance: float = 0.0) -> AnyKind:
    match source:
        case RotationLayer():
            return Rotation(source)
        case ProductLayer():
            return Product(source)
        case BoltzmannMachine():
            return Boltzmann(source, tolerance)

"""From a layer to H, Ry and CNOT. Each kind of layer has one file here."""

from qrbm_compile.passes.decompose.boltzmann import Boltzmann
from qrbm_compile.passes.decompose.construction import Angles, Construction, Kind
from qrbm_compile.passes.decompose.product import Product
from qrbm_compile.passes.decompose.rotation import Rotation

DECOMPOSITIONS: dict[str, Kind] = {
    "rotation": Rotation(),
    "product": Product(),
    "boltzmann": Boltzmann(),
}

__all__ = ["DECOMPOSITIONS", "Angles", "Construction", "Kind"]

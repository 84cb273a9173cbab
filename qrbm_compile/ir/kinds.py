"""The kinds of layer by name, and the models that are made from names."""

from collections.abc import Sequence
from dataclasses import fields
from inspect import getattr_static
from itertools import pairwise
from typing import Any

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import MAX_WEIGHTS, check_shape
from qrbm_compile.ir.boltzmann import BoltzmannMachine
from qrbm_compile.ir.layers import Layer, Network, ProductLayer, RotationLayer
from qrbm_compile.ir.rotation_machine import RotationMachine

KINDS: dict[str, type[Layer | BoltzmannMachine]] = {
    "rotation": RotationLayer,
    "product": ProductLayer,
    "boltzmann": BoltzmannMachine,
}


def assembled(layers: Sequence[Any], joint: bool = True) -> Network | BoltzmannMachine:
    """A network of these layers, or the Boltzmann machine if that is the only one."""
    if len(layers) == 1 and isinstance(layers[0], BoltzmannMachine):
        return layers[0]
    return Network(layers, joint)


def of_shape(kind: str, sizes: Sequence[int]) -> Network | BoltzmannMachine:
    """A model with these `sizes` and example weights, for reporting what the shape costs."""
    shapes = list(pairwise(sizes))
    for shape in shapes:
        check_shape(shape, "A layer")
    if (weights := sum(n * m for n, m in shapes)) > 2 * MAX_WEIGHTS:
        raise QRBMError(f"That shape has {weights:,} weights; the limit is {2 * MAX_WEIGHTS:,}.")
    return assembled([KINDS[kind].example(n, m) for n, m in shapes])


def refuse_overrides(model: Network | BoltzmannMachine) -> None:
    """Refuse a subclass that redefines its parent, since circuits and files hold only arrays."""
    known = Network, RotationMachine, *KINDS.values()
    for subclass in map(type, (model, *model.layers)):
        if subclass in known:  # Comparing the attributes would add a fifth to a small compile.
            continue
        parent = next(base for base in subclass.__mro__ if base in known)
        redefined = [
            name
            for name in (*dir(parent), *(field.name for field in fields(parent)))
            if getattr_static(subclass, name, None) is not getattr_static(parent, name, None)
            and not name.startswith("__")
        ]
        if redefined:
            raise QRBMError(
                f"{subclass.__name__} redefines {', '.join(redefined)}, so it cannot be compiled, "
                f"run or saved: circuits and files would give the outputs of a {parent.__name__}."
            )

"""A hardware-aware compiler on Cirq for quantum restricted Boltzmann machines.

Names are imported on first use, since Cirq, Numba and scikit-learn each take up to a second.
"""

from importlib import import_module

__version__ = "0.1.0"

_HOMES = {
    "errors": ["QRBMError"],
    "ir": ["BoltzmannMachine", "Network", "ProductLayer", "RotationLayer"],
    "ir.model": ["Model"],
    "ir.model_file": ["load", "save"],
    "learn.classifier": ["QRBMClassifier"],
    "learn.contrastive": ["train_boltzmann"],
    "learn.features": ["BandEnergies", "SpectralMagnitudes"],
    "learn.gearbox": ["simulate_gearbox"],
    "program": ["Program", "compile"],
    "runtime": ["run", "sample"],
    "target": ["Target", "load_target"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> object:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

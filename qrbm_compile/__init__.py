"""A hardware-aware compiler on Cirq for quantum restricted Boltzmann machines.

The public names, which `__init__.pyi` lists, are imported on first use, since Cirq, Numba and
scikit-learn each take up to a second.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

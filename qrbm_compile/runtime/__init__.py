"""Running compiled programs: on a simulator, on any Cirq sampler, or as jobs of one's own.

The names in `__init__.pyi` are imported on first use, so that exact evaluation needs no Cirq.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

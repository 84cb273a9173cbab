"""A hardware-aware compiler on Cirq for quantum restricted Boltzmann machines."""

__version__ = "0.1.0"

"""The words that options take. They stand here so that commands list them without slow imports."""

from typing import Literal

Features = Literal["bands", "spectrum", "none"]
Neuron = Literal["rotation", "product"]
Stage = Literal["textbook", "logical", "routed", "native"]
FileFormat = Literal["cirq", "qasm", "proto"]
Mitigation = Literal["auto", "none", "readout", "twins"]

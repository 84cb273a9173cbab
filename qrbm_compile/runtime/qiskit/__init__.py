"""Running on Qiskit samplers."""

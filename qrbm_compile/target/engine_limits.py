"""What Quantum Engine takes in one job, by Google's documentation and cirq-google's validator."""

MAX_CIRCUIT_NS = 40_000  # "Roughly". The client does not check it.

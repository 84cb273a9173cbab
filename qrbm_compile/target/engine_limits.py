"""What Quantum Engine takes in one job, by Google's documentation and cirq-google's validator."""

MAX_CIRCUIT_NS = 40_000  # "Roughly". The client does not check it.
MAX_REPETITIONS = 5_000_000  # Rows times shots.
MAX_SWEEP_VALUES = 2_000_000  # At 4 bytes each, within a message of 10 MB.

"""Google Quantum Engine, through the unary requests of its own client."""

"""Measurements behind the figures in docs/. They need the `benchmark` extra."""

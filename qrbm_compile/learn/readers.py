"""Reading data to train on, and new data for the model that came of it."""

from qrbm_compile.data.readers import read_data, read_data_for

__all__ = ["read_data", "read_data_for"]

"""The places where jobs run. `base.py` says what the runner asks of each."""

"""The simulators behind the backends "simulator" and "qvm"."""

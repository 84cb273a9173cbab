import os
import socket
from pathlib import Path

import google.auth
import hypothesis
import pytest
from qiskit_ibm_runtime.accounts import AccountManager

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    def refuse(*args, **kwargs):
        pytest.fail("A test looked for credentials.")

    monkeypatch.setattr(google.auth, "default", refuse)
    monkeypatch.setattr(AccountManager, "get", refuse)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """The Engine's stand-in is reached through gRPC, which does not use Python's sockets."""
    connect = socket.socket.connect

    def refuse(*args, **kwargs):
        pytest.fail("A test tried to open a connection.")

    def connect_locally(own, address):
        return (
            refuse() if own.family in (socket.AF_INET, socket.AF_INET6) else connect(own, address)
        )

    monkeypatch.setattr(socket.socket, "connect", connect_locally)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.fixture
def gearbox_data():
    """The folder with phm09_spur_train.npz and phm09_spur_test.npz, which we may not ship."""
    if "QRBM_DATA" not in os.environ:
        pytest.skip("set QRBM_DATA to the folder of the PHM 2009 gearbox recordings")
    return Path(os.environ["QRBM_DATA"])

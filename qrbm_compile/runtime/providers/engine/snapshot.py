"""A processor as it was configured and calibrated at one time."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import cirq_google
from cirq_google.api import v2
from cirq_google.cloud import quantum
from google.protobuf.message import DecodeError

from qrbm_compile.errors import QRBMError
from qrbm_compile.target import Target

_NAME = re.compile(r"projects/[^/]+/processors/([^/]+)/configSnapshots/([^/]+)/configs/([^/]+)")


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    processor: str
    id: str
    config: str
    device: cirq_google.GridDevice
    calibration: cirq_google.Calibration
    message: bytes  # The QuantumProcessorConfig that all of this was read from.

    @classmethod
    def parse(cls, message: bytes, source: str) -> "Snapshot":
        """Read a serialized QuantumProcessorConfig, which `source` names in errors."""
        try:
            config = quantum.QuantumProcessorConfig.deserialize(message)
            if not (name := _NAME.fullmatch(config.name)):
                raise ValueError("it names no snapshot that jobs could be tied to")
            device = v2.device_pb2.DeviceSpecification.FromString(config.device_specification.value)
            metrics = v2.metrics_pb2.MetricsSnapshot.FromString(config.characterization.value)
            chip = cirq_google.GridDevice.from_proto(device), cirq_google.Calibration(metrics)
        except (DecodeError, ValueError) as error:
            raise QRBMError(f"{source} cannot be used: {error}.") from None
        return cls(name[1], name[2], name[3], *chip, message)

    @property
    def calibrated(self) -> datetime | None:
        """When the processor was calibrated, if the snapshot says."""
        milliseconds = self.calibration.timestamp
        return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None

    def target(self, gate: str | None) -> Target:
        return Target.from_device(self.device, self.calibration, gate=gate, name=self.processor)

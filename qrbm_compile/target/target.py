"""The Target: a chip from any source, with its noise model."""

from dataclasses import fields
from functools import cached_property
from typing import Self

import cirq
import cirq_google

from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import PathLike
from qrbm_compile.target.file import read_file, write_file
from qrbm_compile.target.google import read_device
from qrbm_compile.target.hardware import Hardware


class Target(Hardware):
    """The chip to compile for: its qubits, couplers, native two-qubit gate and calibration."""

    @classmethod
    def from_device(
        cls,
        device: cirq_google.GridDevice,
        calibration: cirq_google.Calibration | None = None,
        *,
        gate: str | None = None,
        name: str = "device",
    ) -> Self:
        """From a Google device. The gate defaults to the best one that is calibrated."""
        return cls._of(read_device(device, calibration, gate=gate, name=name))

    @classmethod
    def from_qiskit(cls, backend: object, *, name: str | None = None) -> Self:
        """From a Qiskit BackendV2, or its Target."""
        from qrbm_compile.target.qiskit import read_backend  # Qiskit is optional.

        return cls._of(read_backend(backend, name=name))

    @classmethod
    def from_file(cls, path: PathLike, *, gate: str | None = None) -> Self:
        """From a TOML file. A `gate` replaces the file's."""
        return cls._of(read_file(path, gate=gate))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a TOML file, which `load_target` and the commands' `--target` take."""
        write_file(self, path, overwrite=overwrite)

    def noise_model(self) -> cirq.NoiseModel:
        """Google's noise model, with this chip's figures."""
        if self.ideal or not self.calibrated:
            raise QRBMError(
                f"The target {self.name} has no noise model, as it gives no error rates. "
                "Use the noiseless simulator, or a calibrated target such as willow_pink."
            )
        return self._noise_model

    def __repr__(self) -> str:
        size = f"{len(self.qubits)} qubits, {len(self.couplers)} couplers"
        return f"<Target {self.name}: {size}, {self.gate}>"

    @classmethod
    def _of(cls, hardware: Hardware) -> Self:
        return cls(**{field.name: getattr(hardware, field.name) for field in fields(hardware)})

    @cached_property
    def _noise_model(self) -> cirq.NoiseModel:
        if self.processor:
            figures = cirq_google.engine.load_device_noise_properties(self.processor)
        else:
            figures = self.calibration.noise_properties(
                self.qubits, self.couplers, self.two_qubit_gate
            )
        return cirq_google.NoiseModelFromGoogleNoiseProperties(figures)

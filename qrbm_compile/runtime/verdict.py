"""Whether a finished run's answers can be trusted, by the noise that it has shown."""

import numpy as np

from qrbm_compile.ir.arrays import Mask
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.passes.cost_model import MEAN_ABSOLUTE, TOLERABLE_ERROR
from qrbm_compile.planning.advice import remedy
from qrbm_compile.runtime.measurement import Measurement
from qrbm_compile.support.leads import rivals
from qrbm_compile.support.words import counted

_FEW_ROWS = 0.15  # The share of rows that the bias may leave undecided without a warning.
_LOW_CONTRAST = 0.4  # Below this, the chip and not the number of shots is to blame for scatter.


def warning_after(measurement: Measurement, rows: Mask) -> str | None:
    plan = measurement.plan
    if isinstance(plan.program.network, RotationMachine):
        return None  # Its samples are held against the exact distribution instead.
    outputs = measurement.outputs[rows]
    of_shots, of_bias = (variance[rows] for variance in measurement.variances())
    scatter, bias = np.sqrt(of_shots).mean(), np.sqrt(of_bias).mean()
    undecided = 0
    if not plan.program.joint and bias > TOLERABLE_ERROR / 4:
        undecided = int(rivals(outputs, of_bias).any(axis=1).sum())

    # Automatic shots leave clear rows with large error bars on purpose.
    usual_scatter = np.inf if plan.automatic else 0.5 / plan.rounds[0] ** 0.5
    scattered = scatter > max(TOLERABLE_ERROR, usual_scatter / _LOW_CONTRAST)
    biased = MEAN_ABSOLUTE * bias > TOLERABLE_ERROR or undecided > _FEW_ROWS * len(outputs)
    if not (scattered or biased):
        return None

    source = "as the twins measured it" if plan.mitigation == "twins" else "as we predict it"
    sentences = [
        f"The outputs err by about {scatter:.3f} from shots, and by {bias:.3f} from the device's "
        f"bias, {source}."
    ]
    if undecided:
        of_all = f"{undecided:,} of {counted(len(outputs), 'row')}"
        sentences.append(f"The bias alone leaves {of_all} without a clear class.")
    if scatter > bias and not plan.automatic:
        sentences.append("More shots would help.")
    else:
        shots = plan.layer_shots(plan.rounds[-1])
        sentences.append("More shots would not help.")
        sentences.append(
            remedy(plan.program, plan.forecasts, plan.mitigation, shots, len(outputs), False)
        )
    return " ".join(sentences)

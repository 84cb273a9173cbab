"""Train an RBM on 4×4 digits, and sample its circuit with and without Willow's noise.

Draws the samples beside the data and Gibbs samples, in boltzmann_digits.png in the current folder.
Below them, the noisy machine completes the data's images from their top halves, by clamping.
A completed pixel shows its mean over the shots.
The digits are scikit-learn's copy of the UCI optical digits data, by E. Alpaydin and C. Kaynak.
"""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import qrbm_compile as qrbm
from qrbm_compile.output.figures import save_figure

SHOTS, SHOWN = 20_000, 12
PICTURE = Path("boltzmann_digits.png")
if PICTURE.exists():
    raise SystemExit(f"{PICTURE} exists already. Move it, or run this in another folder.")

digits = load_digits(n_class=2)  # Zeros and ones, which still differ at this size.
middles = digits.images[:, :, 2:6]  # The outer columns are blank.
pixels = middles.reshape(-1, 4, 2, 4).mean(axis=2).reshape(-1, 16) > 7
machine = qrbm.train_boltzmann(pixels, hidden=3)
program = qrbm.compile(machine, "willow_pink", tolerance=0.05)

pictures = {"data": pixels, "Gibbs": machine.gibbs(SHOWN, seed=0)[:, :16]}
for backend in ("simulator", "qvm"):
    samples = qrbm.sample(program, backend, SHOTS)
    pictures[backend] = samples.visible
    print(samples)

tops, completed = pixels[:SHOWN, :8], []
for top in tops:
    given = qrbm.compile(machine.clamp(dict(enumerate(top))), "willow_pink", tolerance=0.05)
    bottoms = qrbm.sample(given, "qvm", 1000).visible
    completed.append([*top, *bottoms.mean(axis=0)])
pictures["top half"] = np.hstack([tops, np.full(tops.shape, np.nan)])
pictures["completed"] = completed

shades = colormaps["gray_r"].with_extremes(bad="lightsteelblue")  # Blue for unknown pixels.
figure = Figure(figsize=(9, 5), layout="constrained")
for row, (name, bits) in zip(figure.subplots(len(pictures), SHOWN), pictures.items(), strict=True):
    row[0].set_ylabel(name)
    for axes, picture in zip(row, bits[:SHOWN], strict=True):
        axes.imshow(np.reshape(picture, (4, 4)), cmap=shades, vmin=0, vmax=1)
        axes.set(xticks=[], yticks=[])
save_figure(figure, PICTURE)
print(f"Wrote {PICTURE}")

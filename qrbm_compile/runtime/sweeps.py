"""From the tasks that need shots to the jobs that take them, each with what its bits will mean."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from qrbm_compile.ir.arrays import Floats, Indices, Mask
from qrbm_compile.passes import bind
from qrbm_compile.passes.cost_model import MEAN_ABSOLUTE
from qrbm_compile.passes.forecast import circuit_forecast
from qrbm_compile.planning.banks import Bank
from qrbm_compile.planning.plan import TWINS
from qrbm_compile.runtime.job import Job
from qrbm_compile.support.bits import spans
from qrbm_compile.target import Target
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import JobSize, Price

IDLE = -1  # The row of a copy for which no task was left.

_CANDIDATES = 16  # Are drawn for each twin. Those whose answers lie furthest apart are run.
_ROWS_AT_ONCE = 256  # Neighbouring rows share their weights, which are then converted only once.


def _nothing() -> Any:
    return np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Labels:
    """What each bit of a job measures.

    Labels refer to no program, so a stored job can be read by a release that compiles otherwise.
    """

    circuit: str  # Jobs with the same name here share their twins.
    factor_count: int  # The most that any unit of the layer has.
    readout: Floats  # (bits, 2): the calibrated chance of reading 1 for a 0, and for a 1.
    predicted: Floats  # (bits, 2): the same with the gates' noise, or NaN if that is unknown.
    distortion: Floats  # (bits,): the predicted standard deviation that no correction removes.
    # These have shape (sweep rows, bits).
    rows: Indices = field(default_factory=_nothing)  # The row of data, or the twin's number.
    factors: Indices = field(default_factory=_nothing)  # If the unit's visibles are split.
    units: Indices = field(default_factory=_nothing)
    answers: Floats = field(default_factory=_nothing)  # The exact P(1) of twins. Data has none.

    @property
    def twins(self) -> bool:
        return self.answers.size > 0


class Labelled(NamedTuple):
    job: Job
    size: JobSize
    labels: Labels


@dataclass(frozen=True, eq=False)
class Sweep:
    """Rows that a bank runs with equal shots. Their values are made only when a job is cut."""

    bank: Bank
    X: Floats
    tiles: Indices  # (sweep rows, copies)
    rows: Indices  # The same shape, with rows of X.
    frames: Indices  # (sweep rows,)
    shots: int
    blank: Labels  # What holds for all rows.

    @property
    def size(self) -> JobSize:
        return self.bank.size._replace(rows=len(self.frames), shots=self.shots)

    def job(self, span: slice, size: JobSize) -> Labelled:
        bank, tiles, rows = self.bank, self.tiles[span], self.rows[span]
        units = bank.units[tiles].reshape(len(tiles), -1)
        by_bit = partial(np.repeat, repeats=bank.units.shape[1], axis=1)
        labels = replace(
            self.blank, rows=by_bit(rows), factors=by_bit(bank.factors[tiles]), units=units
        )
        if labels.twins:
            labels = replace(labels, answers=labels.answers[rows].reshape(units.shape))
        job = _job(bank, self.X, tiles, rows, self.frames[span], size.shots)
        return Labelled(job, size, labels)


def _job(bank: Bank, X: Floats, tiles: Indices, rows: Indices, frames: Indices, shots: int) -> Job:
    used, places = np.unique(tiles, return_inverse=True)
    of_tiles = (bank.tiles[tile].angles() for tile in used)
    offset, slots, inputs, gain = map(np.array, zip(*of_tiles, strict=True))
    native, values = bank.stages.native, np.empty((len(rows), bank.size.symbols))
    for frame in np.unique(frames).tolist():
        in_frame = np.flatnonzero(frames == frame)
        for block in (in_frame[each] for each in spans(len(in_frame), _ROWS_AT_ONCE)):
            own = places[block]
            angles, x = offset[own], X[rows[block, :, None], inputs[own]]
            angles[..., slots[0]] += gain[own] * np.arcsin(np.sqrt(x))
            values[block] = bind.values(native, angles.reshape(len(block), -1), frame)
    # Jobs go to users' own code, which may change the circuit.
    return Job(bank.circuit.copy(), bind.symbols(native), values, shots)


@dataclass(frozen=True, eq=False)
class Sweeper:
    """Makes the sweeps of one bank.

    Attributes:
        chip: Its readout errors apply.
        noisy: Whether the backend has the noise that the cost model predicts.
    """

    bank: Bank
    factor_count: int
    chip: Target
    noisy: bool

    @cached_property
    def blank(self) -> Labels:
        stages = self.bank.stages
        qubits = [stages.target.qubits[wire] for wire in stages.native.measured]
        errors = self.chip.calibration.readout_error[list(map(self.chip.qubit_index, qubits))]
        readout = np.stack([errors[:, 0], 1 - errors[:, 1]], axis=-1)
        predicted, distortion = np.full_like(readout, np.nan), np.zeros(len(qubits))
        if self.noisy:
            forecast = circuit_forecast(stages)
            limit = forecast.response.limit
            ends = limit + forecast.gate_signal[:, None] * (np.array([0, 1]) - limit)
            predicted = readout[:, :1] + ends * np.diff(readout)
            distortion = forecast.distortion / MEAN_ABSOLUTE
        gates = [(gate.wires, type(gate).__name__) for gate in stages.native.gates]
        name = hashlib.sha256(repr((qubits, gates)).encode()).hexdigest()[:16]
        return Labels(name, self.factor_count, readout, predicted, distortion)

    def example(self, shots: int) -> Job:
        """One sweep row, in which every copy runs the first tile."""
        first, X = (
            np.zeros((1, self.bank.copies), int),
            np.full((1, self.bank.source.shape[0]), 0.3),
        )
        return _job(self.bank, X, first, first, first[:, 0], shots)

    def data(self, X: Floats, wanted: Mask, shots: int, taken: Indices) -> Iterator[Sweep]:
        """For the wanted (row, unit). `taken` has the shots so far of each (row, factor, unit)."""
        bank = self.bank
        tasks = bank.tasks(wanted)
        rows, tiles = np.nonzero(tasks) if bank.mixes_rows else np.nonzero(tasks.T)[::-1]
        have = np.zeros(len(rows), int)
        if taken.size:
            have = taken[rows[:, None], bank.factors[tiles, None], bank.units[tiles]].min(axis=1)

        def dealt(own: Indices) -> tuple[Indices, Indices]:
            # A copy takes all the units of its rows, which then lose the same contrast.
            places = np.full((bank.copies, -(-len(own) // bank.copies)), len(rows))
            places.flat[: len(own)] = own
            padded_tiles = np.append(tiles, len(bank.tiles) - 1)
            # Rows of one tile follow each other, since they differ only in their inputs.
            order = padded_tiles[places].argsort(axis=1, kind="stable")
            places = np.take_along_axis(places, order, axis=1).T
            return padded_tiles[places], np.append(rows, IDLE)[places]

        for share, frames in self._shares(shots, have).items():
            yield self._sweep(X, [(frame, *dealt(own)) for frame, own in frames], share, self.blank)

    def twins(self, rng: np.random.Generator, shots: int, taken: Indices) -> Iterator[Sweep]:
        """Every copy runs the same twins. `taken` has the shots so far of each."""
        tiles, X, answers = self._draw_twins(rng)
        blank = replace(self.blank, answers=answers)

        def everywhere(own: Indices) -> tuple[Indices, Indices]:
            rows = np.repeat(own[:, None], self.bank.copies, axis=1)
            return tiles[rows], rows

        for share, frames in self._shares(shots, taken).items():
            yield self._sweep(X, [(frame, *everywhere(own)) for frame, own in frames], share, blank)

    def _shares(self, shots: int, have: Indices) -> dict[int, list[tuple[int, Indices]]]:
        """For each number of shots, the frames and the tasks that need so many.

        Frames get their shares in turn, so a task that has some shots lacks those of later frames.
        """
        found, total = defaultdict[int, list[tuple[int, Indices]]](list), 0
        for frame in range(self.bank.frames):
            share = (shots + self.bank.frames - 1 - frame) // self.bank.frames
            due = np.clip((total := total + share) - have, 0, share)
            for number in np.unique(due[due > 0]).tolist():
                found[number].append((frame, np.flatnonzero(due == number)))
        return found

    def _sweep(
        self, X: Floats, blocks: list[tuple[int, Indices, Indices]], shots: int, blank: Labels
    ) -> Sweep:
        numbers, tiles, rows = zip(*blocks, strict=True)
        frames = np.repeat(numbers, list(map(len, tiles)))
        all_tiles, all_rows = np.concatenate(tiles), np.concatenate(rows)
        order = all_tiles[:, 0].argsort(kind="stable")
        return Sweep(self.bank, X, all_tiles[order], all_rows[order], frames[order], shots, blank)

    def _draw_twins(self, rng: np.random.Generator) -> tuple[Indices, Floats, Floats]:
        """Tiles spread over the layer, random inputs for them, and their exact answers."""
        tiles, inputs, answers = np.arange(TWINS) * len(self.bank.tiles) // TWINS, [], []
        for place, number in zip(*np.unique(tiles, return_counts=True), strict=True):
            tile = self.bank.tiles[place]
            X = np.zeros((number * _CANDIDATES, self.bank.source.shape[0]))
            X[:, tile.visible] = rng.random((len(X), len(tile.visible)))
            exact = tile.probabilities(X)
            # By rank, so that a unit whose answers are skewed still gets twins from both ends.
            ranks = exact.argsort(axis=0).argsort(axis=0) - (len(exact) - 1) / 2
            telling = np.square(ranks).sum(axis=1).argsort()[-number:]
            inputs.append(X[telling])
            answers.append(exact[telling])
        return tiles, np.concatenate(inputs), np.concatenate(answers)


def submissions(
    sweeps: Sequence[Sweep], limits: JobLimits, price: Price
) -> Iterator[list[Labelled]]:
    """The jobs of each submission, cut and grouped as the plan has priced them."""
    places = ((sweep, row) for sweep in sweeps for row in limits.first_rows(sweep.size, price))
    for sizes, repeats in limits.submissions((sweep.size for sweep in sweeps), price):
        for _ in range(repeats):
            pairs = zip(sizes, places, strict=False)
            yield [sweep.job(slice(row, row + size.rows), size) for size, (sweep, row) in pairs]

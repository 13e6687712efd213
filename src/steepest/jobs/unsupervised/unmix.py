"""`unmix`: the sources that several microphones heard, each in a WAV file of its own."""

import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.fft

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.outputs import Folder, check_whole
from steepest.jobs.predictions import Predictions
from steepest.jobs.unsupervised.recordings import Recording
from steepest.models.decomposition.base import inverse
from steepest.models.decomposition.ica import ICA
from steepest.models.decomposition.independence import NEARLY_GAUSSIAN
from steepest.report.numbers import plural, some
from steepest.report.unsupervised.unmix import describe_unmixing, render_unmixing
from steepest.storage.atomic import PathLike

Paths = PathLike | Iterable[PathLike]

_MOST_CHANNELS = 256
_FEWEST_SAMPLES_A_CHANNEL = 10
_OUTLINE_POINTS = 200
# Delays are looked for between this many of the loudest sources, over this many samples
_SOURCES_COMPARED, _SAMPLES_COMPARED = 12, 1 << 17
_MOST_ECHO = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Unmixing(Stored):
    """What `unmix` returns. `estimator` is the fitted `ICA`, for samples from -1 to 1."""

    estimator: ICA
    report: dict[str, Any]

    def separate(self, files: Paths) -> np.ndarray:
        """A column for each source, in a recording from the same microphones in the same order."""
        return self.estimator.transform(self._read(files).samples)

    def predict_with_notes(self, source: Paths, **options: Any) -> Predictions:
        """A row for each moment of a WAV file. The options for reading tables do not apply."""
        recording = self._read(source)
        sources = self.estimator.transform(recording.samples).T
        added = {f"source_{place + 1}": pl.Series(own) for place, own in enumerate(sources)}
        times = pl.DataFrame({"seconds": np.arange(len(recording.samples)) / recording.rate})
        return Predictions.beside(times, added, recording.notes)

    def _read(self, files: Paths) -> Recording:
        recording, expected = Recording.read(_listed(files)), self.estimator.n_features_in_
        if len(recording.channels) != expected:
            raise InputError(
                f"This model unmixes {expected} channels, but the recording has "
                f"{len(recording.channels)}."
            )
        return recording

    def __repr__(self) -> str:
        return describe_unmixing(self.report)

    def _check_state(self) -> None:
        if not isinstance(self.estimator, ICA):
            raise InputError("the model holds no ICA")
        describe_unmixing(self.report)


def unmix(
    files: Paths,
    sources: int | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
) -> Unmixing:
    """Separate the sources in one WAV file with several channels, or in several files.

    By default there are as many `sources` as the channels hold different signals.
    """
    paths, seed = _listed(files), check_whole(seed, "The seed", 0)
    if sources is not None:
        sources = check_whole(sources, "The number of sources", 1)
    Folder.checked(out, overwrite, [], paths)
    recording = Recording.read(paths)
    _check_size(recording, sources)
    names = [f"source_{place + 1}.wav" for place in range(len(recording.channels))]
    folder = Folder.checked(out, overwrite, names, paths)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Each becomes a note
        estimator = ICA(sources, random_state=seed).fit(recording.samples)
    signals = np.ascontiguousarray(estimator.transform(recording.samples).T)
    report = _report(recording, estimator, signals, names)
    if folder and (stale := [n for n in names[len(signals) :] if (folder.path / n).exists()]):
        report["notes"].append(f"The folder also holds {some(stale)} from an earlier run.")
    model = Unmixing(estimator, report)
    if folder:
        results = {
            name: functools.partial(recording.write_like, signal=signal)
            for name, signal in zip(names, signals, strict=False)
        }
        folder.write(model, report, render_unmixing(report), results)
    return model


def _listed(files: Paths) -> list[PathLike]:
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("Give the paths of WAV files. For an array, use steepest.ICA.")
    return [Path(path) for path in paths]


def _check_size(recording: Recording, sources: int | None) -> None:
    length, channels = recording.samples.shape
    if channels == 1:
        raise InputError(
            f"{recording.channels[0]} has one channel. Unmixing needs a channel for each source: "
            "give a file with several channels, or several files."
        )
    if channels > _MOST_CHANNELS:
        raise InputError(f"There are {channels:,} channels, and the limit is {_MOST_CHANNELS}.")
    if (sources or 0) > channels:
        raise InputError(f"{channels} channels can give at most {channels} sources, not {sources}.")
    if length < _FEWEST_SAMPLES_A_CHANNEL * channels:
        raise InputError(f"The recording is too short to unmix: {plural(length, 'sample')}.")
    if (recording.samples == recording.samples[0]).all():
        raise InputError("Every channel is silent, so there are no sources to find.")


def _report(
    recording: Recording, estimator: ICA, signals: np.ndarray, names: list[str]
) -> dict[str, Any]:
    variance = recording.samples.var(axis=0, dtype=np.float64)
    heard = (estimator.mixing_.T**2 * inverse(variance)).clip(0, 1)
    echo, delay = _greatest_echo(signals, recording.rate)
    sources = [
        {
            "file": name,
            "share": float(own.sum() / np.count_nonzero(variance)),
            "share_of_channels": own.tolist(),
            "shape": "gaussian" if abs(z) < NEARLY_GAUSSIAN else "peaked" if z > 0 else "flat",
            "outline": _outline(signal),
        }
        for name, signal, own, z in zip(
            names, signals, heard, estimator.non_gaussianity_, strict=False
        )
    ]
    report = {
        "channels": recording.channels,
        "rate": recording.rate,
        "samples": len(recording.samples),
        "sources": sources,
        "echo": {"correlation": echo, "seconds": delay, "is_high": echo > _MOST_ECHO},
    }
    return report | {"notes": [*recording.notes, *_notes(report, estimator, variance)]}


def _notes(report: dict[str, Any], estimator: ICA, variance: np.ndarray) -> Iterator[str]:
    if silent := [name for name, own in zip(report["channels"], variance, strict=True) if not own]:
        yield f"There is only silence in {some(silent)}."
    found = estimator.n_components_
    if found < (estimator.n_components or np.count_nonzero(variance)):
        yield f"The channels hold only {plural(found, 'different signal')}; the rest repeat them."
    if report["echo"]["is_high"]:
        yield (
            "The sources are probably not separated: one resembles another "
            f"{1000 * report['echo']['seconds']:,.1f} ms later. The files may not start together, "
            "or the sound reached the microphones with delays or echoes, which this method "
            "cannot undo."
        )
    if len(hissing := [s["file"] for s in report["sources"] if s["shape"] == "gaussian"]) > 1:
        yield (
            f"{some(hissing)} are shaped like Gaussian noise, and such signals cannot be told "
            "from mixtures of each other. If they are only hiss, ask for fewer with --sources."
        )
    if not estimator.converged_:
        yield "The separation had not converged, so the sources may still be partly mixed."


def _outline(signal: np.ndarray) -> list[float]:
    """The peak of each stretch, as a share of the highest."""
    count = min(_OUTLINE_POINTS, len(signal))
    peaks = np.maximum.reduceat(np.abs(signal), np.arange(count) * len(signal) // count)
    return (peaks.astype(float) / peaks.max()).round(2).tolist()


def _greatest_echo(signals: np.ndarray, rate: int) -> tuple[float, float]:
    """The greatest correlation beyond chance between two sources at any delay, and that delay."""
    length = min(signals.shape[1], _SAMPLES_COMPARED)
    # The loudest stretch is compared, by its changes so that a hum or a rumble does not decide
    starts = range(0, signals.shape[1] - length + 1, length)
    start = max(starts, key=lambda at: float(np.abs(signals[0, at : at + length]).sum()))
    changes = np.diff(signals[:_SOURCES_COMPARED, start : start + length].astype(np.float32))
    changes *= inverse(np.linalg.norm(changes, axis=1, keepdims=True))
    size = scipy.fft.next_fast_len(2 * length, real=True)
    spectra, best = scipy.fft.rfft(changes, size), (0.0, 0.0)
    for place in range(1, len(spectra)):
        likeness = np.abs(scipy.fft.irfft(spectra[:place] * spectra[place].conj(), size))
        lag = int(likeness.argmax()) % size
        beyond_chance = float(likeness.max()) - 5 / length**0.5
        best = max(best, (beyond_chance, min(lag, size - lag) / rate))
    return best

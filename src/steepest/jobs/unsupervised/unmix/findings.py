"""What the report of `unmix` says about the sources."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.fft

from steepest.jobs.unsupervised.unmix.recordings import Recording
from steepest.models.decomposition.base import inverse
from steepest.models.decomposition.ica import ICA
from steepest.models.decomposition.independence import NEARLY_GAUSSIAN
from steepest.report.numbers import plural, some

_OUTLINE_POINTS = 200
# Delays are looked for between this many of the loudest sources, over this many samples
_SOURCES_COMPARED, _SAMPLES_COMPARED = 12, 1 << 17
_MOST_ECHO = 0.2


def describe(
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

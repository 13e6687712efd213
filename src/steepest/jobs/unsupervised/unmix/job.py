"""`unmix`: the sources that several microphones heard, each in a WAV file of its own."""

import functools
import warnings

import numpy as np

from steepest.core.arguments import as_whole
from steepest.errors import InputError
from steepest.jobs.outputs import Folder
from steepest.jobs.unsupervised.unmix.findings import describe
from steepest.jobs.unsupervised.unmix.model import Paths, Unmixing, as_paths
from steepest.jobs.unsupervised.unmix.recordings import Recording
from steepest.models.decomposition.ica import ICA
from steepest.report.numbers import plural, some
from steepest.report.unsupervised.unmix import render
from steepest.storage.atomic import PathLike

_MOST_CHANNELS = 256
_FEWEST_SAMPLES_A_CHANNEL = 10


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
    paths, seed = as_paths(files), as_whole(seed, "The seed", 0)
    if sources is not None:
        sources = as_whole(sources, "The number of sources", 1)
    Folder.checked(out, overwrite, [], paths)
    recording = Recording.read(paths)
    _check_size(recording, sources)
    names = [f"source_{place + 1}.wav" for place in range(len(recording.channels))]
    folder = Folder.checked(out, overwrite, names, paths)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Each becomes a note
        estimator = ICA(sources, random_state=seed).fit(recording.samples)
    signals = np.ascontiguousarray(estimator.transform(recording.samples).T)
    report = describe(recording, estimator, signals, names)
    if folder and (stale := [n for n in names[len(signals) :] if (folder.path / n).exists()]):
        report["notes"].append(f"The folder also holds {some(stale)} from an earlier run.")
    model = Unmixing(estimator, report)
    if folder:
        results = {
            name: functools.partial(recording.write_like, signal=signal)
            for name, signal in zip(names, signals, strict=False)
        }
        folder.write(model, report, render(report), results)
    return model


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

"""What `unmix` saves: it separates new recordings from the same microphones."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.predictions import Predictions
from steepest.jobs.unsupervised.unmix.recordings import Recording
from steepest.models.decomposition.ica import ICA
from steepest.report.unsupervised.unmix import describe
from steepest.storage.atomic import PathLike

Paths = PathLike | Iterable[PathLike]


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
        recording, expected = Recording.read(as_paths(files)), self.estimator.n_features_in_
        if len(recording.channels) != expected:
            raise InputError(
                f"This model unmixes {expected} channels, but the recording has "
                f"{len(recording.channels)}."
            )
        return recording

    def __repr__(self) -> str:
        return describe(self.report)

    def _check_state(self) -> None:
        if not isinstance(self.estimator, ICA):
            raise InputError("the model holds no ICA")
        describe(self.report)


def as_paths(files: Paths) -> list[PathLike]:
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("Give the paths of WAV files. For an array, use steepest.ICA.")
    return [Path(path) for path in paths]

"""WAV files as one matrix with a column for each channel, and back."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from steepest.errors import InputError
from steepest.storage.atomic import PathLike

_PEAK = 0.9
_MOST_CLIPPED = 1e-3


@dataclass(frozen=True)
class Recording:
    """Samples from -1 to 1, whatever type the files held."""

    samples: np.ndarray
    rate: int
    channels: list[str]
    is_16_bit: bool  # No file is finer than that
    notes: list[str]

    @classmethod
    def read(cls, paths: Sequence[PathLike]) -> "Recording":
        """The channels of all the files, which start together, as far as the shortest goes."""
        if not paths:
            raise InputError("Give one WAV file with several channels, or several files.")
        files = [_read_file(Path(path).expanduser()) for path in paths]
        for path, file in zip(paths, files, strict=True):
            if file.rate != files[0].rate:
                raise InputError(
                    f"The files have different sample rates: {paths[0]} is at {files[0].rate:,} Hz "
                    f"and {path} is at {file.rate:,} Hz. Unmixing needs channels that were sampled "
                    "together, so convert them to one rate first."
                )
        notes = [note for file in files for note in file.notes]
        lengths = [len(file.samples) for file in files]
        length = min(lengths)
        if length < max(lengths):
            notes.append(
                f"The files have different lengths, from {length:,} samples "
                f"({paths[lengths.index(length)]}) to {max(lengths):,}. They are taken to start "
                f"together, and only their first {length / files[0].rate:,.2f} s are used."
            )
        return cls(
            np.hstack([file.samples[:length] for file in files]),
            files[0].rate,
            [name for file in files for name in file.channels],
            all(file.is_16_bit for file in files),
            notes,
        )

    def write_like(self, path: Path, signal: np.ndarray) -> None:
        """Write one signal at this rate, just under full scale."""
        signal = signal * (_PEAK / np.abs(signal).max())
        stored = np.round(signal * 2**15).astype("<i2") if self.is_16_bit else signal.astype("<f4")
        wavfile.write(path, self.rate, stored)


def _read_file(path: Path) -> Recording:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with warnings.catch_warnings(record=True, action="always") as complaints:
            rate, stored = wavfile.read(path)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # A damaged header fails in many ways
        detail = f": {error}" if isinstance(error, ValueError) else ""
        raise InputError(f"{path} cannot be read as an uncompressed WAV file{detail}") from None
    if not stored.size or rate <= 0:
        raise InputError(f"{path} holds no sound.")
    notes = [
        f"{path} ends before its header says that it does, so it may have been cut short."
        for complaint in complaints
        if "EOF" in str(complaint.message)
    ]
    stored = stored.reshape(len(stored), -1)
    samples = stored.astype(np.promote_types(stored.dtype, np.float32).newbyteorder("="))
    if stored.dtype.kind in "iu":
        samples /= 2.0 ** (8 * stored.itemsize - 1)
        samples -= stored.dtype.kind == "u"
        if np.count_nonzero(np.abs(samples) >= 1 - 2.0**-15) > _MOST_CLIPPED * samples.size:
            notes.append(f"{path} is clipped, and its loudest moments will not separate cleanly.")
    elif not np.isfinite(samples).all():
        first = np.isfinite(samples).all(axis=1).argmin()
        raise InputError(f"{path} holds NaN or infinity, first at {first / rate:,.3f} s.")
    count = samples.shape[1]
    names = [f"{path.name} channel {place + 1}" for place in range(count)]
    return Recording(
        samples, rate, names if count > 1 else [path.name], stored.itemsize <= 2, notes
    )

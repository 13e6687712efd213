"""`unmix`, from WAV files as people save them to a file for each source."""

import json
import wave

import numpy as np
import pytest
import typer
from numpy.testing import assert_allclose
from scipy.io import wavfile
from typer.testing import CliRunner

import steepest
from steepest.cli.unmix import unmix as command
from steepest.errors import InputError
from steepest.jobs.unsupervised.unmix import unmix

RATE = 8000
_r, _time = np.random.default_rng(0), np.arange(20_000) / RATE
SOURCES = np.c_[_r.laplace(size=20_000), _r.uniform(-2, 2, 20_000), 2 * np.sin(2777 * _time)]
MIXED = SOURCES @ [[1, 0.5, 0.3, 0.7], [0.4, 1, -0.5, 0.2], [0.3, -0.6, 1, 0.9]] / 14


def write(path, samples, kind="i2", rate=RATE):
    if kind == "i3":
        with wave.open(str(path), "wb") as file:
            file.setparams((samples[0].size, 3, rate, 0, "NONE", ""))
            whole = np.round(samples * 2**23).astype("<i4", order="C")
            file.writeframes(whole.view("u1").reshape(-1, 4)[:, :3].tobytes())
    else:
        if kind[0] != "f":
            samples = np.round((samples + (kind == "u1")) * 2.0 ** (8 * int(kind[1]) - 1))
        wavfile.write(path, rate, samples.astype(kind))
    return path


def worst_match(folder, truth=SOURCES):
    found = np.array([wavfile.read(path)[1] for path in sorted(folder.glob("*.wav"))])
    count = truth.shape[1]
    matches = np.corrcoef(truth[: found.shape[1]].T, found)[:count, count:]
    return np.abs(matches).max(axis=1).min()


def test_the_course_recording(shared, tmp_path):
    files = [str(shared(f"course/ica/mixed_{number}.wav")) for number in range(5)]
    app = typer.Typer()
    app.command()(command)
    report = json.loads(CliRunner().invoke(app, [*files, "--out", str(tmp_path), "--json"]).stdout)
    assert len(report["sources"]) == 5 and not report["notes"]
    given = wavfile.read(shared("course/ica/correct_split_0.wav"))[1]
    assert worst_match(tmp_path, given[:, None]) > 0.999


@pytest.mark.parametrize("kind", ["u1", "i2", "i3", "i4", "f4", "f8"])
def test_three_sources_in_four_channels_of_any_type(kind, tmp_path):
    file, out = write(tmp_path / "room.wav", MIXED, kind), tmp_path / "out"
    model = unmix(file, out=out)
    assert sorted(path.name for path in out.glob("*.wav")) == [f"source_{n}.wav" for n in (1, 2, 3)]
    heard = np.c_[wavfile.read(file)[1], np.ones(len(MIXED))]
    best = heard @ np.linalg.lstsq(heard, SOURCES)[0]  # Rounding to 8 bits hides the rest
    assert worst_match(out) > np.corrcoef(best.T, SOURCES.T).diagonal(3).min() - 2e-4 > 0.997
    assert model.report["notes"] == [
        "The channels hold only 3 different signals; the rest repeat them."
    ]
    rate, first = wavfile.read(out / "source_1.wav")
    assert (rate, first.dtype) == (RATE, "i2" if kind in ("u1", "i2") else "f4")
    assert_allclose(steepest.load(out).predict_with_notes(file).table[:, 1:], model.separate(file))


def test_files_of_different_types_and_lengths(tmp_path):
    files = [
        write(tmp_path / "a.wav", MIXED[:, 0], "i2"),
        write(tmp_path / "b.wav", MIXED[:19_000, 1], "f4"),
        write(tmp_path / "c.wav", np.c_[MIXED[:, 2], np.zeros(20_000)], "i3"),
    ]
    lengths, silence = unmix(files, out=tmp_path / "out").report["notes"]
    assert "from 19,000 samples" in lengths and "silence in c.wav channel 2" in silence
    assert worst_match(tmp_path / "out") > 0.999


def test_files_that_do_not_start_together_are_not_called_separated(tmp_path):
    files = [write(tmp_path / f"{n}.wav", MIXED[40 * (n == 2) :, n]) for n in range(3)]
    model = unmix(files)
    assert "5.0 ms later" in model.report["notes"][-1] and "still mixed" in repr(model)


def test_clipped_and_cut_files_are_named(tmp_path):
    loud = write(tmp_path / "loud.wav", np.clip(MIXED[:, 0] * 4, -1, 32767 / 32768))
    cut = write(tmp_path / "cut.wav", MIXED[:, 1])
    cut.write_bytes(cut.read_bytes()[:-1000])
    notes = " ".join(unmix([loud, cut]).report["notes"])
    assert "loud.wav is clipped" in notes and "cut.wav ends before" in notes


def test_nothing_is_replaced_unasked(tmp_path):
    file, out = write(tmp_path / "room.wav", MIXED), tmp_path / "out"
    out.mkdir()
    (out / "source_2.wav").write_bytes(b"mine")
    with pytest.raises(InputError, match="exists"):
        unmix(file, out=out)
    assert [path.read_bytes() for path in out.iterdir()] == [b"mine"]
    unmix(file, out=out, overwrite=True)
    with pytest.raises(InputError, match="input"):
        unmix([out / "source_1.wav", out / "source_2.wav"], out=out, overwrite=True)
    assert (
        "source_3.wav from an earlier run"
        in unmix(file, 2, out=out, overwrite=True).report["notes"][-1]
    )


@pytest.mark.parametrize(
    "second, message",
    [
        (lambda path: write(path, MIXED[:, 1], rate=44_100), "8,000 Hz and .*b.wav is at 44,100"),
        (lambda path: write(path, MIXED[:0, 1]), "b.wav holds no sound"),
        (lambda path: write(path, MIXED[:5, 1]), "too short"),
        (lambda path: write(path, np.where(_time < 1, 0, np.nan), "f4"), "NaN .* at 1.000 s"),
        (lambda path: path.write_bytes(b"ID3 an mp3"), "b.wav cannot be read"),
        (lambda path: path.write_bytes(b""), "b.wav cannot be read"),
        (lambda path: path.write_bytes(path.with_stem("a").read_bytes()[:30]), "cannot be read"),
        (lambda path: None, "no file .*b.wav"),
    ],
)
def test_bad_files(second, message, tmp_path):
    files = [write(tmp_path / "a.wav", MIXED[:, 0]), tmp_path / "b.wav"]
    second(files[1])
    with pytest.raises(InputError, match=message):
        unmix(files, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_recordings_that_cannot_be_unmixed(tmp_path):
    file = tmp_path / "a.wav"
    with pytest.raises(InputError, match="one channel"):
        unmix(write(file, MIXED[:, 0]))
    with pytest.raises(InputError, match="silent"):
        unmix(write(file, 0 * MIXED))
    with pytest.raises(InputError, match="at most 4 sources"):
        unmix(write(file, MIXED), 5)
    with pytest.raises(InputError, match="4 channels, but the recording has 2"):
        unmix(file).separate(write(file, MIXED[:, :2]))
    assert "nothing to tell apart" in repr(unmix(write(file, MIXED[:, [0, 0]])))

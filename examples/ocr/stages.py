"""The three stages. Each is a small network that judges one patch of pixels at a time.

photo --detect--> the strip that holds the word --segment--> its letters --recognise--> the word
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import find_peaks

from steepest import MLPClassifier

SIDE = 24  # The height of a strip, and the side of the detector's window and of a letter's patch
MARGIN = 6  # Columns kept on each side of a word
GAP_WINDOW = 17


class Detector:
    """Slides a window over the photo, asking: is this centred on a line of text?"""

    def fit(self, photos, random):
        patches, labels = [], []
        for photo in photos:
            windows = self._windows(photo.pixels)
            rows, columns = 2 * np.indices(windows.shape[:2]) + SIDE // 2
            off_line = abs(rows - photo.row)
            off_end = np.maximum(photo.cuts[0] - columns, columns - photo.cuts[-1])
            is_text = (off_line <= 1) & (off_end <= 0)
            is_clear = (off_line > 3) | (off_end > 3)  # Windows in between teach nothing
            is_near_miss = is_clear & (off_line < 8) & (off_end < 16)
            is_past_end = is_clear & (off_line <= 1) & (off_end < 16)
            for kind, count in ((is_text, 14), (is_clear, 12), (is_near_miss, 8), (is_past_end, 6)):
                patches.append(windows[*random.choice(np.argwhere(kind), count).T])
                labels += [kind is is_text] * count
        self.model = _train(np.concatenate(patches), labels, 48, random)
        return self

    def locate(self, pixels):
        """The row, first column and last column of the run of windows that is most like text."""
        windows = self._windows(pixels)
        chances = self.model.predict_proba(_features(windows))[:, 1].reshape(windows.shape[:2])
        totals = np.pad(chances - 0.5, [(0, 0), (1, 0)]).cumsum(axis=1)
        best_runs = totals - np.minimum.accumulate(totals, axis=1)
        row, end = np.unravel_index(best_runs.argmax(), totals.shape)
        start = totals[row, : end + 1].argmin()
        return 2 * np.array([row, start, max(start, end - 1)]) + SIDE // 2

    def __call__(self, images):
        return [cut_strip(pixels, *self.locate(pixels)) for pixels in images]

    def _windows(self, pixels):
        """At half the resolution, which is enough to see that there is text."""
        half = (pixels[::2, ::2] + pixels[1::2, ::2] + pixels[::2, 1::2] + pixels[1::2, 1::2]) / 4
        return sliding_window_view(half, (SIDE // 2, SIDE // 2))


class Segmenter:
    """Slides a window along the strip, asking: does a letter begin or end in the middle?"""

    def fit(self, photos, random):
        patches, labels = [], []
        for photo in photos:
            strip, cuts = true_strip(photo, slip=random.integers(-1, 2))
            windows = self._windows(strip)
            distances = abs(np.arange(len(windows))[:, None] - cuts).min(axis=1)
            for columns, is_cut in ((distances <= 1, True), (distances > 2, False)):
                chosen = random.choice(np.flatnonzero(columns), 12 if is_cut else 24)
                patches.append(windows[chosen])
                labels += [is_cut] * len(chosen)
        self.model = _train(np.concatenate(patches), labels, 48, random)
        return self

    def locate(self, strip):
        """The columns at which to cut."""
        chances = self.model.predict_proba(_features(self._windows(strip)))[:, 1]
        smoothed = np.convolve(chances, np.ones(3) / 3, "same")
        return find_peaks(smoothed, height=0.5, distance=6)[0]

    def __call__(self, strips):
        return [cut_letters(strip, self.locate(strip)) for strip in strips]

    def _windows(self, strip):
        padded = np.pad(strip, [(0, 0), (GAP_WINDOW // 2,) * 2], constant_values=np.median(strip))
        return sliding_window_view(padded, (SIDE, GAP_WINDOW))[0]


class Recogniser:
    """Asks of each patch: which of the 26 letters is this?"""

    def fit(self, photos, random):
        patches, labels = [], []
        for photo in photos * 3:  # Cut a little wrongly each time, as the stages before it will
            strip, cuts = true_strip(photo, slip=random.integers(-1, 2))
            patches.append(cut_letters(strip, cuts + random.integers(-1, 2, len(cuts))))
            labels += photo.word
        self.model = _train(np.concatenate(patches), labels, 96, random)
        return self

    def __call__(self, words):
        return ["".join(self.model.predict(_features(w))) if len(w) else "" for w in words]


STAGES = {"detect": Detector, "segment": Segmenter, "recognise": Recogniser}


def true_outputs(photos):
    """What a perfect detector and a perfect segmenter would hand on."""
    strips = [true_strip(photo) for photo in photos]
    return {
        "detect": [strip for strip, _ in strips],
        "segment": [cut_letters(strip, cuts) for strip, cuts in strips],
    }


def true_strip(photo, slip=0):
    """The strip, `slip` rows too low, and the columns in it at which to cut."""
    first, last = photo.cuts[[0, -1]]
    return cut_strip(photo.pixels, photo.row + slip, first, last), photo.cuts - first + MARGIN


def cut_strip(pixels, row, first, last):
    return pixels[row - SIDE // 2 : row + SIDE // 2, first - MARGIN : last + MARGIN + 1]


def cut_letters(strip, cuts):
    """Each piece between two cuts, in the middle of a square of background."""
    squares = np.full((max(len(cuts) - 1, 0), SIDE, SIDE), np.median(strip))
    for square, left, right in zip(squares, cuts, cuts[1:], strict=False):
        piece = strip[:, left:right][:, :SIDE]
        start = (SIDE - piece.shape[1]) // 2
        square[:, start : start + piece.shape[1]] = piece
    return squares


def _features(patches):
    """A row for each patch, less its mean so that the lighting does not matter."""
    rows = patches.reshape(-1, patches.shape[-2] * patches.shape[-1])
    return rows - rows.mean(axis=1, keepdims=True)


def _train(patches, labels, hidden_units, random):
    network = MLPClassifier(
        (hidden_units,),
        alpha=0.05,
        learning_rate_init=0.003,
        max_iter=12,
        tol=0,
        random_state=int(random.integers(2**31)),
    )
    return network.fit(_features(patches), labels)

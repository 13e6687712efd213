"""Pictures of what each stage does to a photo, and of what each is worth."""

import numpy as np
from matplotlib.patches import Rectangle

from .stages import SIDE, cut_letters, cut_strip


def draw_reading(axes, stages, pixels):
    """On three axes: the word that was found, the cuts, and the letters with their readings."""
    row, first, last = stages["detect"].locate(pixels)
    strip = cut_strip(pixels, row, first, last)
    cuts = stages["segment"].locate(strip)
    letters = cut_letters(strip, cuts)
    (word,) = stages["recognise"]([letters])
    side_by_side = letters.transpose(1, 0, 2).reshape(SIDE, -1) if word else np.zeros((SIDE, SIDE))

    for ax, image in zip(axes, (pixels, strip, side_by_side), strict=True):
        ax.imshow(image, cmap="gray_r", vmin=0, vmax=1, interpolation="nearest")
        ax.set(xticks=[], yticks=[], anchor="N")
    style = {"color": "tab:orange", "linewidth": 2}
    axes[0].add_patch(Rectangle((first, row - SIDE / 2), last - first, SIDE, fill=False, **style))
    axes[1].vlines(cuts - 0.5, -0.5, SIDE - 0.5, **style)
    axes[2].set_xticks(SIDE * (np.arange(len(word)) + 0.5), list(word), size=14)


def draw_gains(ax, result):
    """A bar for each stage of a ceiling analysis, with its 95% interval."""
    ax.barh(
        [step.name for step in result],
        [100 * step.gain for step in result],
        xerr=[100 * (step.high - step.gain) for step in result],
        color=["tab:orange" if step == result.largest else "tab:blue" for step in result],
    )
    ax.yaxis.set_inverted(True)

"""Made-up photos of one word among clutter, with the right answer for every stage."""

import functools
import string
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

HEIGHT, WIDTH = 64, 176
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "DejaVuSerif-Bold")


class Photo(NamedTuple):
    pixels: np.ndarray  # How dark each is
    word: str
    row: int  # Through the middle of the word
    cuts: np.ndarray  # The columns before, between and after its letters


def take_photos(count, random):
    return [_take_photo(random) for _ in range(count)]


def mislabel(photo, stage, random):
    """The photo with a careless answer for one stage to learn from."""
    if stage == "detect":
        return photo._replace(row=np.clip(photo.row + random.integers(-5, 6), 12, HEIGHT - 12))
    if stage == "segment":
        slips = random.integers(-3, 4, len(photo.cuts) - 2)
        return photo._replace(cuts=photo.cuts + np.pad(slips, 1))
    is_backwards = random.random() < 0.2
    return photo._replace(word=photo.word[::-1]) if is_backwards else photo


def _take_photo(random):
    word = "".join(random.choice(list(string.ascii_uppercase), random.integers(3, 7)))
    font, size = FONTS[random.integers(len(FONTS))], int(random.integers(16, 20))
    glyphs = [_glyph(letter, font, size) for letter in word]
    ink = np.hstack(glyphs)
    top = random.integers(2, HEIGHT - len(ink) - 2)
    left = random.integers(14, WIDTH - ink.shape[1] - 14)

    pixels = _clutter(random)
    sign = pixels[top : top + len(ink), left : left + ink.shape[1]]
    sign *= 0.5  # Clutter shows faintly through the word
    sign += random.uniform(0.5, 0.9) * ink
    shade = random.uniform(-0.15, 0.15) * np.linspace(-1, 1, WIDTH) + random.uniform(0.1, 0.3)
    pixels += shade + random.normal(0, 0.07, pixels.shape)
    cuts = left + np.cumsum([0] + [glyph.shape[1] for glyph in glyphs])
    return Photo(pixels, word, top + len(ink) // 2, cuts)


@functools.cache
def _glyph(letter, font, size):
    face = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", f"{font}.ttf"), size)
    image = Image.new("L", (round(face.getlength(letter)) + 2, 24))
    ImageDraw.Draw(image).text((1, 12 + round(0.36 * size)), letter, 255, face, anchor="ls")
    return np.asarray(image) / 255


def _clutter(random):
    image = Image.new("F", (WIDTH, HEIGHT))
    pen = ImageDraw.Draw(image)
    for _ in range(8):
        corner = random.uniform(-10, [WIDTH, HEIGHT])
        box = [*corner, *(corner + random.uniform(6, 45, 2))]
        shape, darkness = (
            (pen.line, pen.ellipse, pen.rectangle)[random.integers(3)],
            random.random(),
        )
        colour = {"fill" if shape == pen.line else "outline": 0.2 + 0.4 * darkness}
        shape(box, width=int(random.integers(1, 3)), **colour)
    return np.array(image)

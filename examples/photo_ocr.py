"""Photo OCR: three models in a row read a word, and ceiling analysis says which to improve."""

import numpy as np
from matplotlib import pyplot
from ocr.drawing import draw_gains, draw_reading
from ocr.photos import mislabel, take_photos
from ocr.stages import STAGES, true_outputs

from steepest import ceiling_analysis

random = np.random.default_rng(0)
training, testing = take_photos(500, random), take_photos(500, random)
stages = {name: Stage().fit(training, random) for name, Stage in STAGES.items()}

images, words = [photo.pixels for photo in testing], [photo.word for photo in testing]
truths = true_outputs(testing)
healthy = ceiling_analysis(stages, images, words, truths)
print(healthy)

results = {"As built": healthy}
for name, Stage in STAGES.items():
    damaged = Stage().fit([mislabel(photo, name, random) for photo in training], random)
    result = ceiling_analysis(stages | {name: damaged}, images, words, truths)
    results[f"Bad labels for {name}"] = result
    print(f"Bad labels for {name}: {result.score:.0%} read; work on {result.largest.name}")

figure = pyplot.figure(figsize=(10, 5.4), layout="constrained")
top, bottom = figure.subfigures(2, height_ratios=[3, 2.2])
panels = top.subplots(2, 3)
for axes, pixels in zip(panels, images, strict=False):
    draw_reading(axes, stages, pixels)
for ax, name in zip(panels[0], stages, strict=True):
    ax.set_title(name)
charts = bottom.subplots(1, 4, sharex=True, sharey=True)
for ax, (title, result) in zip(charts, results.items(), strict=True):
    draw_gains(ax, result)
    ax.set_title(f"{title}:\n{result.score:.0%} of words read", size="medium")
bottom.supxlabel("points of accuracy won by making the stage perfect", size="medium")
figure.savefig("photo_ocr.png")

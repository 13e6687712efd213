"""The cocktail party: ICA recovers three sounds from three microphones that each hear them all."""

import numpy as np
from matplotlib import pyplot
from scipy import signal

from steepest import ICA, PCA

time = np.linspace(0, 1, 4000)
sources = np.column_stack(
    [np.sin(170 * time), signal.square(70 * time), signal.sawtooth(113 * time)]
)
mixing = np.array([[1.0, 0.7, 0.9], [0.6, 1.0, 0.8], [0.8, 0.5, 1.4]])
heard = sources @ mixing.T
found = ICA(3).fit_transform(heard)


def likeness(signals):
    """Each source's correlation with its closest match, whatever the order, sign and volume."""
    return abs(np.corrcoef(sources.T, signals.T)[:3, 3:]).max(axis=1)


print("Likeness to each source, of the microphones:", likeness(heard).round(2))
print("After PCA, which only removes correlation:  ", likeness(PCA().fit_transform(heard)).round(2))
print("After ICA, which seeks independence:        ", likeness(found).round(2))

figure, axes = pyplot.subplots(3, 3, figsize=(10, 3.8), layout="constrained")
columns = {"The sources": sources, "What the microphones hear": heard, "What ICA finds": found}
for column, (title, signals) in zip(axes.T, columns.items(), strict=True):
    column[0].set_title(title)
    for ax, channel in zip(column, signals.T, strict=True):
        ax.plot(channel[:1000])
pyplot.setp(axes, xticks=[], yticks=[])
figure.savefig("cocktail_party.png")

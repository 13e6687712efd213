"""k-means compresses an image: cluster the pixels' colours, and keep only the centres."""

import numpy as np
from matplotlib import cbook, pyplot

from steepest import KMeans

photo = pyplot.imread(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))[::4, ::4] / 255
pixels = photo.reshape(-1, 3)

figure, axes = pyplot.subplots(1, 4, figsize=(8, 2.6), layout="constrained")
errors = {}
for ax, k in zip(axes, (2, 4, 16), strict=False):
    model = KMeans(k).fit(pixels)
    compressed = model.cluster_centers_[model.labels_]
    errors[k] = model.inertia_ / len(pixels)  # The course's distortion J
    bits = len(pixels) * np.log2(k) + 24 * k  # A centre's number for each pixel, and the centres
    print(f"{k} colours: {24 * len(pixels) / bits:.0f} times smaller, distortion {errors[k]:.4f}")
    ax.imshow(compressed.reshape(photo.shape).clip(0, 1), interpolation="nearest")
    ax.set_title(f"{k} colours")
axes[-1].imshow(photo, interpolation="nearest")
axes[-1].set_title("The original")
pyplot.setp(axes, xticks=[], yticks=[])
figure.savefig("k_means.png")

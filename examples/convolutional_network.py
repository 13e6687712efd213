"""A convolutional network finds a shape wherever it is. A linear model must learn each place."""

import numpy as np
from matplotlib import pyplot

from steepest import ConvNetClassifier, LogisticRegression

random = np.random.default_rng(0)
count, side = 1000, 20
down, across = np.indices((side, side))[:, None] - random.integers(5, 15, (2, count, 1, 1))
radius = random.uniform(3, 5, (count, 1, 1))
reach = np.maximum(abs(down), abs(across))
drawings = {
    "ring": abs(np.hypot(down, across) - radius) < 0.7,
    "square": abs(reach - radius) < 0.5,
    "plus": (reach < radius) & (down * across == 0),
    "cross": (reach < radius) & (abs(down) == abs(across)),
}
kinds = random.integers(4, size=count)
images = np.choose(kinds[:, None, None], list(drawings.values()))
images = images + random.normal(0, 0.2, images.shape)
names = np.array(list(drawings))[kinds]
X, X_new, y, y_new = images[:700], images[700:], names[:700], names[700:]

network = ConvNetClassifier().fit(X, y)
linear = LogisticRegression().fit(X.reshape(len(X), -1), y)
scores = network.score(X_new, y_new), linear.score(X_new.reshape(len(X_new), -1), y_new)
print(f"Convolutional network, after {network.n_iter_} epochs: {scores[0]:.1%} right on new images")
print(f"Logistic regression on the same pixels: {scores[1]:.1%}")

figure, axes = pyplot.subplots(2, 8, figsize=(10, 3.3), layout="constrained")
for ax, image, name in zip(axes.flat, X_new, network.predict(X_new), strict=False):
    ax.imshow(image, cmap="gray_r")
    ax.set(title=name, xticks=[], yticks=[])
figure.suptitle("New images, and what the network calls them")
figure.savefig("convolutional_network.png")

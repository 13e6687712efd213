"""One-vs-all: ten yes-or-no classifiers read digits, and the surest one wins."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from steepest import LogisticRegression

pixels, digits = load_digits(return_X_y=True)
X, X_new, y, y_new = train_test_split(pixels / 16, digits, random_state=0)

classifiers = [LogisticRegression().fit(X, y == digit) for digit in range(10)]
sureness = np.column_stack([each.predict_proba(X_new)[:, 1] for each in classifiers])
one_vs_all = np.mean(sureness.argmax(axis=1) == y_new)
softmax = LogisticRegression().fit(X, y).score(X_new, y_new)
print(f"Ten classifiers, each one digit against the rest: {one_vs_all:.1%} right on new digits")
print(f"One softmax classifier, which learns all ten together: {softmax:.1%}")

figure, axes = pyplot.subplots(2, 10, figsize=(10, 2.7), layout="constrained")
for digit, (top, bottom) in enumerate(axes.T):
    top.imshow(X[y == digit].mean(axis=0).reshape(8, 8), cmap="gray_r")
    bottom.imshow(classifiers[digit].coef_.reshape(8, 8), cmap="RdBu", vmin=-2.5, vmax=2.5)
pyplot.setp(axes, xticks=[], yticks=[])
axes[0, 0].set_ylabel("average")
axes[1, 0].set_ylabel("weights")
figure.suptitle("What each classifier looks for: ink on blue counts for its digit, on red against")
figure.savefig("one_vs_all.png")

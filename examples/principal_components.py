"""PCA: a few directions hold most of the variance, and are enough to redraw a digit."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits

from steepest import PCA

X, _ = load_digits(return_X_y=True)
needed = {share: PCA(share).fit(X).n_components_ for share in (0.5, 0.9, 0.99)}
for share, count in needed.items():
    print(f"{count} of the 64 directions hold {share:.0%} of the variance")

rows = {"original": X[:8]}
for count in needed.values():
    model = PCA(count).fit(X)
    rows[f"{count} directions"] = model.inverse_transform(model.transform(X[:8]))

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
held = PCA().fit(X).explained_variance_ratio_.cumsum()
left.plot(np.arange(1, 65), held, "o-", markevery=[count - 1 for count in needed.values()])
left.set(xlabel="directions kept", ylabel="share of the variance", title="The first few hold most")
sheet = np.block([[np.pad(digit.reshape(8, 8), 1) for digit in row] for row in rows.values()])
right.imshow(sheet, cmap="gray_r", vmin=0, vmax=16, aspect="auto")
right.set(xticks=[], title="Digits redrawn from them")
right.set_yticks(4.5 + 10 * np.arange(len(rows)), list(rows))
figure.savefig("principal_components.png")

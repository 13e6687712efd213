"""Collaborative filtering: learn tastes and traits together, and fill in the missing ratings."""

import numpy as np
from matplotlib import pyplot

from steepest import CollaborativeFilter

random = np.random.default_rng(0)
tastes = np.linspace(-1, 1, 100)  # From loving romance to loving action
traits = np.linspace(-1, 1, 60)
quality = random.normal(0, 0.3, 60)
stars = (3 + quality + 2 * np.outer(tastes, traits) + random.normal(0, 0.3, (100, 60))).clip(1, 5)
is_rated = random.random(stars.shape) < 0.2

model = CollaborativeFilter(n_factors=2).fit(np.argwhere(is_rated), stars[is_rated])
filled = model.predict(list(np.ndindex(stars.shape))).reshape(stars.shape)

known = np.where(is_rated, stars, np.nan)
error = np.sqrt(np.mean((filled - stars)[~is_rated] ** 2))
plain_error = np.sqrt(np.mean((np.nanmean(known, axis=0) - stars)[~is_rated] ** 2))
print(f"Hidden ratings are missed by {error:.2f} stars; by {plain_error:.2f} with each film's mean")
print("Films run from 0, pure romance, to 59, pure action")
print("For user 0, who loves romance:", model.recommend(0, 5).items)
print("For user 99, who loves action:", model.recommend(99, 5).items)

figure, axes = pyplot.subplots(1, 3, figsize=(9, 4), sharey=True, layout="constrained")
tables = {"The ratings given": known, "Filled in by the model": filled, "The whole truth": stars}
for ax, (title, table) in zip(axes, tables.items(), strict=True):
    image = ax.imshow(table, vmin=1, vmax=5, aspect="auto", interpolation="nearest")
    ax.set(title=title, xlabel="film")
axes[0].set_ylabel("user")
figure.colorbar(image, label="stars", ticks=range(1, 6))
figure.savefig("recommending.png")

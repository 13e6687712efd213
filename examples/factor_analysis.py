"""Factor analysis: two hidden abilities explain six marks, and each mark has its own noise."""

import numpy as np
from matplotlib import pyplot

from steepest import PCA, FactorAnalysis

random = np.random.default_rng(0)
subjects = ["algebra", "geometry", "physics", "essay", "history", "French"]
loadings = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
noise = np.array([0.5, 0.5, 0.5, 3, 0.5, 0.5])  # Essays are marked erratically
marks = random.normal(size=(2000, 2)) @ loadings + noise * random.normal(size=(2000, 6))

factors, pca = FactorAnalysis(2, rotation="varimax").fit(marks), PCA(2).fit(marks)
print("The true noise: ", noise)
print("The noise found:", np.sqrt(factors.noise_variance_).round(1))
print("PCA spends its first component on the", subjects[abs(pca.components_[0]).argmax()])

figure, axes = pyplot.subplots(1, 3, figsize=(10, 3.4), sharey=True, layout="constrained")
tables = {
    "The truth": loadings,
    "Factor analysis finds it": factors.components_,
    "PCA follows the noise": pca.components_ * np.sqrt(pca.explained_variance_)[:, None],
}
for ax, (title, table) in zip(axes, tables.items(), strict=True):
    ax.barh(np.arange(6) - 0.2, table[0], 0.4, label="first")
    ax.barh(np.arange(6) + 0.2, table[1], 0.4, label="second")
    ax.set(title=title, xlabel="loading", xlim=(-0.2, 3.4), ylim=(5.6, -0.6))
axes[0].set_yticks(range(6), subjects)
axes[0].legend(title="factor")
figure.savefig("factor_analysis.png")

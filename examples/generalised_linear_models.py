"""Generalised linear models: choose the distribution that suits y. For counts, that is Poisson."""

import numpy as np
import polars as pl
from matplotlib import pyplot

from steepest import GLM

random = np.random.default_rng(0)
warmth = np.sort(random.uniform(0, 30, 150))
days = pl.DataFrame({"temperature": warmth})
customers = random.poisson(np.exp(-1 + 0.14 * warmth))

poisson, gaussian = GLM("poisson").fit(days, customers), GLM("gaussian").fit(days, customers)
print(poisson.summary())
print(f"Each degree multiplies the customers by {np.exp(poisson.coef_[0]):.2f}")
print(f"On the coldest day Poisson expects {poisson.predict(days)[0]:.1f} customers")
print(f"Least squares, the Gaussian GLM, expects {gaussian.predict(days)[0]:.1f}")

figure, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
ax.scatter(warmth, customers, s=10, color="darkgray")
ax.plot(warmth, poisson.predict(days), label="Poisson")
ax.plot(warmth, gaussian.predict(days), "--", label="Gaussian (least squares)")
ax.axhline(0, color="black", linewidth=0.6)
ax.set(xlabel="temperature", ylabel="customers", title="A count cannot be negative")
ax.legend()
figure.savefig("generalised_linear_models.png")

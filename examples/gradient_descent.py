"""Cost and gradient descent: walk downhill on J, at a rate that is neither timid nor wild."""

import numpy as np
import polars as pl
from matplotlib import pyplot

from steepest import InputError, LinearRegression, plot

random = np.random.default_rng(0)
houses = pl.DataFrame({"area": random.uniform(0.5, 2.5, 60)})  # In hundreds of square metres
price = 3 + 0.8 * houses["area"].to_numpy() + random.normal(0, 0.4, 60)


def descend(rate):
    model = LinearRegression(solver="gd", learning_rate=rate, max_iter=150, tol=0)
    return model.fit(houses, price)


fits = {rate: descend(rate) for rate in (0.003, 0.03, 0.3)}
for rate, fit in fits.items():
    print(f"Rate {rate}: J is {fit.history_.cost[-1]:.4f} after 150 steps")
least = np.mean((LinearRegression().fit(houses, price).predict(houses) - price) ** 2) / 2
print(f"The normal equations: J is {least:.4f} at once")
try:
    descend(1.0)
except InputError as error:
    print("Rate 1.0:", error)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.cost_contours(fits[0.3], houses, price, ax=left).set_title("The path at rate 0.3")
plot.cost_by_step({f"rate {rate}": fit for rate, fit in fits.items()}, ax=right)
right.set_title("A small rate needs many steps")
figure.savefig("gradient_descent.png")

"""Logistic regression: Newton's method takes a few steps where gradient descent takes hundreds."""

import numpy as np
import polars as pl
from matplotlib import pyplot
from scipy.special import expit as sigmoid

from steepest import LogisticRegression, plot

random = np.random.default_rng(0)
first, second = random.normal(size=(2, 150))  # Marks, in deviations from the average
exams = pl.DataFrame({"first exam": first, "second exam": second})
admitted = random.random(150) < sigmoid(0.5 + 3 * first + 2 * second)
y = np.where(admitted, "admitted", "refused")

# C is 1 / lambda, so an infinite C is no penalty
newton = LogisticRegression(C=np.inf, solver="newton").fit(exams, y)
descent = LogisticRegression(C=np.inf, solver="gd", learning_rate=1, max_iter=500, tol=0)
descent.fit(exams, y)

fits = {"Newton's method": newton, "gradient descent": descent}
least = newton.history_.cost[-1]
steps = {name: np.argmax(fit.history_.cost < least + 1e-4) for name, fit in fits.items()}
for name, count in steps.items():
    print(f"{name}: within 0.0001 of the least cost after {count} steps")
student = pl.DataFrame({"first exam": [1.0], "second exam": [-1.0]})
print(f"Marks of +1 and -1 are admitted with probability {newton.predict_proba(student)[0, 0]:.2f}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.decision_boundary(newton, exams, y, ax=left).set_title("The line where the odds are even")
plot.cost_by_step(fits, ax=right).set(xlim=(-1, 60), title="Two ways to the same line")
figure.savefig("logistic_regression.png")

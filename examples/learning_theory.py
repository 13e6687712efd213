"""Learning theory: with enough rows, every hypothesis's training error is near its true error."""

import numpy as np
from matplotlib import pyplot

from steepest import generalization_bound, sample_complexity

random = np.random.default_rng(0)
cuts = np.linspace(0, 1, 100)  # Each hypothesis says 1 where x is above its cut
true_errors = 0.2 + 0.6 * abs(cuts - 0.5)  # The real cut is 0.5, and a fifth of labels are flipped


def worst_gap(rows):
    x = random.random(rows)
    y = (x > 0.5) ^ (random.random(rows) < 0.2)
    training_errors = np.mean((x > cuts[:, None]) != y, axis=1)
    return abs(training_errors - true_errors).max()


sizes = np.array([30, 100, 300, 1000, 3000, 10_000])
gaps = np.array([[worst_gap(rows) for rows in sizes] for _ in range(50)])
hoeffding = [generalization_bound(rows, hypotheses=100) for rows in sizes]
vapnik = [generalization_bound(rows, vc_dimension=1) for rows in sizes]
print(f"The bound may fail for 5% of training sets. It failed for {np.mean(gaps > hoeffding):.1%}")
for count in (100, 10_000, 1_000_000):
    print(
        f"A gap of 0.05 for {count:,} hypotheses: {sample_complexity(0.05, hypotheses=count)} rows"
    )

figure, ax = pyplot.subplots(figsize=(6.4, 4.4), layout="constrained")
ax.loglog(sizes, vapnik, "--", label="bound for every cut (VC dimension 1)")
ax.loglog(sizes, hoeffding, label="bound for 100 cuts (Hoeffding)")
ax.loglog(np.tile(sizes, 50), gaps.ravel(), "k_", alpha=0.4, label="random training sets")
ax.set(xlabel="training rows", ylabel="worst gap between training and true error")
ax.set_title("Four times the rows, half the gap")
ax.legend(loc="lower left")
figure.savefig("learning_theory.png")

"""A hidden Markov model finds a market's calm and wild spells from its daily returns alone."""

import numpy as np
from matplotlib import pyplot

from steepest import GaussianHMM, plot

market = GaussianHMM(2)
market.startprob_ = [1.0, 0.0]
market.transmat_ = [[0.99, 0.01], [0.02, 0.98]]
market.means_ = [[0.08], [-0.15]]
market.covars_ = [[0.6**2], [2.0**2]]
returns, truth = market.sample(1000, random_state=1)
returns[400:420] = np.nan  # Days that nobody recorded

model = GaussianHMM(2).fit(returns)
spread = np.sqrt(model.covars_.ravel())
wild = spread.argmax()
names = ["wild" if state == wild else "calm" for state in range(2)]
for name, deviation, stay in zip(names, spread, model.transmat_.diagonal(), strict=True):
    print(f"{name}: daily spread {deviation:.2f}%, spells of about {1 / (1 - stay):.0f} days")
print(f"Days decoded rightly: {np.mean((model.predict(returns) == wild) == truth):.1%}")
print(f"Chance that the last day is wild: {model.filter(returns)[-1, wild]:.1%}")

figure, ax = pyplot.subplots(figsize=(8, 3.6), layout="constrained")
plot.decoded_states(model, returns, names=names, ax=ax).set(xlabel="day", ylabel="return (%)")
figure.savefig("hidden_markov.png", dpi=120)

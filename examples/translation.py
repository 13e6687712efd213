"""Sequence to sequence: dates in many styles become ISO dates, and attention shows how."""

import datetime
import random

from matplotlib import pyplot

from steepest import Seq2Seq

styles = ["%d %B %Y", "%B %d, %Y", "%a %d %b %Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d-%b-%Y"]
draw, first = random.Random(0), datetime.date(1950, 1, 1)
days = [first + datetime.timedelta(later) for later in draw.sample(range(36_500), 3500)]
written = [day.strftime(draw.choice(styles)) for day in days]
iso = [day.isoformat() for day in days]

model = Seq2Seq(tol=0.01).fit(written[:3000], iso[:3000])
score = model.score(written[3000:], iso[3000:])
print(f"After {model.n_iter_} epochs: {score:.1%} of 500 new dates are exactly right")
sources = ["20 July 1969", "Thu 09 Nov 1989", "02/29/2024"]
answers = model.predict(sources)

figure, axes = pyplot.subplots(1, 3, figsize=(10, 3.4), layout="constrained")
for ax, source, answer in zip(axes, sources, answers, strict=True):
    print(f"{source:>16} -> {answer}")
    ax.imshow(model.attention(source).mean(axis=0), cmap="Blues", aspect="auto")
    ax.set_xticks(range(len(source)), list(source))
    ax.set_yticks(range(len(answer)), list(answer))
figure.supxlabel("read")
figure.supylabel("written")
figure.suptitle("Where the decoder looks as it writes each character")
figure.savefig("translation.png")

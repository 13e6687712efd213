"""A spam filter: naive Bayes counts words, and Laplace smoothing stops one word from ruling."""

import numpy as np
from matplotlib import pyplot
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from steepest import MultinomialNB

SPAMMY = "free win prize cash offer click claim urgent cheap bonus"
HOMELY = "lunch meeting notes thanks tomorrow draft mum train lecture dinner"
PLAIN = "the a to you your for and is at now this we our please today call see get new with"
RARE = " ".join(f"name{number}" for number in range(1000))
random = np.random.default_rng(0)


def write(count):
    """Made-up messages. Either kind may use any word, but each has its favourites."""
    labels, messages = random.choice(["spam", "ham"], count), []
    for label in labels:
        own, other = (SPAMMY, HOMELY) if label == "spam" else (HOMELY, SPAMMY)
        pools = random.choice(4, size=16, p=[0.3, 0.04, 0.5, 0.16])
        words = [random.choice([own, other, PLAIN, RARE][pool].split()) for pool in pools]
        messages.append(" ".join(words))
    return messages, labels


(messages, labels), (new_messages, new_labels) = write(300), write(500)
errors = {}
for alpha in (0, 1):  # Without smoothing, a word seen only in spam proves that a message is spam
    model = make_pipeline(CountVectorizer(), MultinomialNB(alpha=alpha)).fit(messages, labels)
    errors[alpha] = 1 - model.score(new_messages, new_labels)
    print(f"Adding {alpha} to every count: {errors[alpha]:.1%} of new messages are misfiled")
for message in ("claim your free prize now", "see you at lunch tomorrow"):
    print(f"{message!r} is spam with probability {model.predict_proba([message])[0, 1]:.3f}")

in_ham, in_spam = model[-1].feature_log_prob_
order = np.argsort(in_spam - in_ham)
telling = np.r_[order[:8], order[-8:]]
words, evidence = model[0].get_feature_names_out()[telling], (in_spam - in_ham)[telling]
figure, ax = pyplot.subplots(figsize=(6, 4.4), layout="constrained")
ax.barh(words, evidence, color=np.where(evidence > 0, "tab:orange", "tab:blue"))
ax.set(xlabel="log of p(word | spam) / p(word | ham)", title="The most telling words")
figure.savefig("spam_filter.png")

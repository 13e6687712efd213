"""The deep models' scores, and the convolutional network's time beside a plain PyTorch loop.

python -m benchmarks.deep digits FILE [--seeds N] [--first N] [--no-peer]    FILE is digits5000.mat
python -m benchmarks.deep sequences [--seeds N] [--first N]

Each digits fit has a fresh process. Its clock runs from the framework's import to the held-out
predictions, so it includes all compiling.
"""

import argparse
import datetime
import multiprocessing
import random
import string
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.io import loadmat
from sklearn.model_selection import train_test_split

from steepest import ConvNetClassifier, Seq2Seq
from steepest.models.deep.images import distortions
from steepest.models.deep.schedule import Schedule

DATE_STYLES = (
    *("{0.day} {0:%B %Y}", "{0:%B} {0.day}, {0:%Y}", "{0:%A, %B} {0.day}, {0:%Y}"),
    *("{0:%m/%d/%Y}", "{0:%d.%m.%Y}", "{0.day} {0:%b %Y}", "{0:%a %d %b %Y}", "{0:%b %d %Y}"),
    *("{0.year}/{0.month}/{0.day}", "{0:%Y%m%d}", "{0.day}-{0:%b-%Y}", "{0:%A %d of %B %Y}"),
)
UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
UNITS += " fifteen sixteen seventeen eighteen nineteen"
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
TESTED = 1000


def digits(path, seed):
    data = loadmat(path)
    images, y = data["X"].reshape(-1, 20, 20), data["y"].ravel().astype(np.int64) % 10
    return train_test_split(images, y, test_size=0.2, random_state=seed, stratify=y)


def with_steepest(path, seed):
    train, test, y, answers = digits(path, seed)
    start = time.perf_counter()
    import equinox  # noqa: F401
    import optax  # noqa: F401

    imported = time.perf_counter()
    model = ConvNetClassifier(random_state=seed, verbose=False).fit(train, y)
    score = model.score(test, answers)
    return score, imported - start, time.perf_counter() - imported, model.n_iter_


def with_pytorch(path, seed, epochs):
    """The same layers, rows, batches, distortions, optimiser, average and check at each epoch.

    The rate falls to zero over the last third of the epochs.
    """
    train, test, y, answers = digits(path, seed)
    settings, draws = ConvNetClassifier(), np.random.default_rng(seed)
    start = time.perf_counter()
    import torch
    import torch._dynamo  # The optimiser imports it
    from torch.nn import functional

    imported = time.perf_counter()
    torch.manual_seed(seed)
    mean, spread = train.mean(), train.std()
    train, held, y, held_y = train_test_split(train, y, test_size=0.1, random_state=seed)
    train, held, test = (
        torch.tensor((each[:, None] - mean) / spread, dtype=torch.float32)
        for each in (train, held, test)
    )
    y, held_y = torch.tensor(y), torch.tensor(held_y)
    network, average = (pytorch_network(settings.width, settings.depth) for _ in range(2))
    weights, averages, steps = list(network.parameters()), list(average.parameters()), 0
    optimiser = torch.optim.AdamW(
        weights, settings.learning_rate_init, (0.9, 0.99), weight_decay=settings.alpha, fused=True
    )
    schedule = Schedule(epochs, 0, settings.n_iter_no_change)
    for epoch in range(1, epochs + 1):
        batches = torch.randperm(len(train)).split(settings.batch_size)
        for rows, share in zip(batches, schedule.shares(epoch, len(batches)).tolist(), strict=True):
            optimiser.param_groups[0]["lr"] = share * settings.learning_rate_init
            maps = torch.eye(2, 3) + torch.from_numpy(distortions(len(rows), draws) * [1, 1, 2])
            grid = functional.affine_grid(maps.float(), [len(rows), 1, 20, 20], False)
            images = functional.grid_sample(train[rows], grid, "bilinear", "border", False)
            optimiser.zero_grad()
            functional.cross_entropy(network(images), y[rows]).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            with torch.no_grad():
                torch._foreach_lerp_(averages, weights, 12 / (steps + 12))
            steps += 1
        with torch.no_grad():
            functional.cross_entropy(average(held), held_y).item()
    with torch.no_grad():
        score = float((average(test).argmax(1).numpy() == answers).mean())
    return score, imported - start, time.perf_counter() - imported, epochs


def pytorch_network(width, depth):
    """With the channels last, as PyTorch advises for speed on a CPU."""
    import torch
    from torch import nn

    def convolution(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)

    def stage(inputs, outputs, *pool):
        return convolution(inputs, outputs), *pool, nn.GroupNorm(1, outputs, 0.1), nn.ReLU()

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            wide = 2 * width
            self.stages = nn.Sequential(
                nn.PixelUnshuffle(2), *stage(4, width), *stage(width, wide, nn.MaxPool2d(2))
            )
            self.blocks = nn.ModuleList(
                nn.Sequential(*stage(wide, wide), convolution(wide, wide)) for _ in range(depth)
            )
            self.by_place, self.anywhere = nn.Linear(25 * wide, 10), nn.Linear(wide, 10)

        def forward(self, x):
            x = self.stages(x)
            for block in self.blocks:
                x = x + block(x)
            return self.anywhere(x.amax((2, 3))) + self.by_place(x.flatten(1) / 5)

    return Network().to(memory_format=torch.channels_last)


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        score, importing, working, epochs = pool.submit(function, *arguments).result()
    print(
        f"{function.__name__:14} seed {arguments[1]}  {score:.1%}  {epochs} epochs  "
        f"import {importing:.1f} s + fit and predict {working:.1f} s = {importing + working:.1f} s"
    )
    return epochs


def dates(count, draw):
    """No date comes twice, so those held out are unseen."""
    first = datetime.date(1950, 1, 1)
    for days in draw.sample(range(36_500), count):
        day, case = first + datetime.timedelta(days), draw.choice((str, str.lower, str.upper))
        yield case(draw.choice(DATE_STYLES).format(day)), day.isoformat()


def reversals(count, draw):
    for _ in range(count):
        text = "".join(draw.choices(string.ascii_lowercase, k=draw.randint(4, 15)))
        yield text, text[::-1]


def number_words(count, draw):
    return ((str(number), spelled(number)) for number in draw.sample(range(100_000), count))


def spelled(number):
    for unit, name in ((1000, "thousand"), (100, "hundred")):
        if number >= unit:
            words, rest = [*spelled(number // unit), name], number % unit
            return words + spelled(rest) if rest else words
    if number < 20:
        return [UNITS.split()[number]]
    return [TENS.split()[number // 10 - 2], *spelled(number % 10) * bool(number % 10)]


def sequences(seed):
    for task, count in ((dates, 5000), (reversals, 2000), (number_words, 2000)):
        X, y = zip(*task(count + TESTED, random.Random(seed)), strict=True)
        start = time.perf_counter()
        model = Seq2Seq(random_state=seed).fit(X[:count], y[:count])
        seconds, score = time.perf_counter() - start, model.score(X[count:], y[count:])
        print(f"{task.__name__:13} seed {seed}  {count} pairs  {score:.1%} exact  {seconds:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("digits", "sequences"))
    parser.add_argument("file", nargs="?")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--no-peer", action="store_true")
    given = parser.parse_args()
    if given.task == "digits" and not given.file:
        parser.error("digits needs the path of digits5000.mat")
    for seed in range(given.first, given.first + given.seeds):
        if given.task == "sequences":
            sequences(seed)
            continue
        epochs = in_fresh_process(with_steepest, given.file, seed)
        if not given.no_peer:
            in_fresh_process(with_pytorch, given.file, seed, epochs)


if __name__ == "__main__":
    main()

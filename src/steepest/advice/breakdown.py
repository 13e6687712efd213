"""A score that is changed one step at a time, with what each step is worth."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Step(NamedTuple):
    """`gain` is what the named part is worth, with a 95% interval. Positive means that it helps."""

    name: str
    score: float
    gain: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Breakdown:
    """The result of `ceiling_analysis` or `ablation`. Index it by a step's name or place."""

    metric: str
    score: float  # Of the system as it is
    steps: list[Step]
    heading: str

    @property
    def largest(self) -> Step:
        return max(self.steps, key=lambda step: step.gain)

    def __getitem__(self, key: str | int) -> Step:
        return {step.name: step for step in self}[key] if isinstance(key, str) else self.steps[key]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        rows = [(self.heading, self.metric, "Worth", "95% interval")]
        rows.append(("(nothing)", f"{self.score:.4g}", "", ""))
        for name, score, gain, low, high in self.steps:
            shown = name if name.isprintable() else ascii(name)
            rows.append((shown, f"{score:.4g}", f"{gain:+.3g}", f"{low:.3g} to {high:.3g}"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

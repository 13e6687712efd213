"""Sharing `--budget` among the steps of a job."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    budget: float | None  # Without one, no step ever looks at the time
    started: float  # By `time.monotonic`
    reserve: float  # Seconds for the last steps, which cannot be cut short

    def share(self, part: float) -> float | None:
        """Return this part of the seconds that are left, or None if there is no limit."""
        if self.budget is None:
            return None
        return max(1e-3, part * (self.started + self.budget - self.reserve - time.monotonic()))

    def allows(self, seconds: float) -> bool:
        left = self.share(1)
        return left is None or left > seconds

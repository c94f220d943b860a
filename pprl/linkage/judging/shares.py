"""A measured share, with its 95% confidence interval."""

from math import sqrt

from pprl.core.documents import Part

_Z = 1.96
"""The normal quantile of a two-sided 95% interval."""
_DIGITS = 4


class MeasuredShare(Part):
    value: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, share: float, trials: float) -> "MeasuredShare":
        """The share with Wilson's interval, which also holds near 0 and 1. Infinitely many trials leave no doubt."""
        spread = _Z**2 / trials
        centre = (share + spread / 2) / (1 + spread)
        reach = sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
        lowest, highest = max(0.0, centre - reach), min(1.0, centre + reach)
        return cls(value=round(share, _DIGITS), interval=(round(lowest, _DIGITS), round(highest, _DIGITS)))

    def __str__(self) -> str:
        return f"{self.value:.3f} (95% interval {self.interval[0]:.3f} to {self.interval[1]:.3f})"

"""What a project may ask of the matcher. The defaults need no tuning."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pprl.core.documents import Label, Part
from pprl.core.errors import InputError
from pprl.linkage.methods.blocking_keys import BlockKeys
from pprl.linkage.methods.learned import LearnedModel
from pprl.linkage.methods.selection import MethodSelection

POSSIBLE = 0.1
"""The probability from which a pair that is not linked is worth a clerk's time. A run keeps no pair under it."""
_STRICTEST_CUT = 0.9999
"""The highest cut that can be given. Probabilities are shown to four digits, and are not to be trusted further."""


def checked_probability(probability: float) -> float:
    if not POSSIBLE <= probability <= _STRICTEST_CUT:
        raise InputError(f"Give the cut as a probability from {POSSIBLE} to {_STRICTEST_CUT}.")
    return probability


CutProbability = Annotated[float, Field(ge=POSSIBLE, le=_STRICTEST_CUT)]


class Settings(Part):
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    """Link on plain Dice, or on the similarity that is chosen, from this value."""
    precision: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    """Link only as far as the estimated precision stays at this value."""
    probability: CutProbability | None = None
    """Link from this probability of a match."""
    cut: Annotated[float, Field(gt=0, le=1)] | None = None
    """Link from this value of the usual score, as a run report shows it."""
    use: dict[Label, Label] = Field(default_factory=dict)
    """The method to use in place of the default, for each stage that is named, as in `canopy:loose=0.7`."""
    model: LearnedModel | None = None
    completeness: Annotated[float, Field(ge=0.5, le=1)] = 0.99
    """The share of matches that blocking must keep. At 1, every pair is compared."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(value is not None for value in (self.threshold, self.precision, self.probability, self.cut)) > 1:
            raise ValueError("give only one of a threshold, a precision, a probability and a cut")
        try:
            MethodSelection.of(self.use, self.model)
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
        return self

    @property
    def methods(self) -> MethodSelection:
        return MethodSelection.of(self.use, self.model)

    @property
    def on_plain_dice(self) -> bool:
        return bool(self.threshold) and not self.methods.similarity

    @property
    def given_threshold(self) -> float | None:
        """The score to link from, where it is not to be estimated."""
        return self.threshold or self.cut

    @property
    def block_keys(self) -> BlockKeys | None:
        return self.methods.block_keys

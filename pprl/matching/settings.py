"""What a project may ask of the matcher. The defaults need no tuning."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pprl.documents import Part

MAX_OWNERS = 64


class Settings(Part):
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    """Link on plain Dice at this value, in place of the automatic cut."""
    precision: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    """Link only as far as the estimated precision stays at this value."""
    completeness: Annotated[float, Field(ge=0.5, le=1)] = 0.99
    """The share of matches that blocking must keep. At 1, every pair is compared."""

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.threshold is not None and self.precision is not None:
            raise ValueError("give a threshold or a precision, not both")
        return self

"""A model that was learned from labelled pairs: logistic regression, as plain data."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from pprl.core.arrays import Floats
from pprl.core.documents import Document, Label
from pprl.core.errors import InputError
from pprl.core.wording import Message


class LearnedModel(Document):
    noun: ClassVar[str] = "model"

    purpose: Literal["meta-blocking", "classifier"]
    intercept: FiniteFloat
    weights: Annotated[dict[Label, FiniteFloat], Field(min_length=1, max_length=100)]

    def log_odds(self, features: dict[str, Floats]) -> Floats:
        if self.weights.keys() != features.keys():
            remedy = Message("Run `pprl learn` again.", "Learn it again, from labelled pairs in a trial run.")
            raise InputError("The model was learned under another schema or profile. " + remedy)
        return np.asarray(sum(weight * features[name] for name, weight in self.weights.items()) + self.intercept)

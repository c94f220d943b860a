"""Search bit budgets and stages on half of the labelled people, and keep the result only if the other half agrees."""

from dataclasses import dataclass, field, replace
from statistics import mean
from typing import NamedTuple

from pprl.core.progress import Progress
from pprl.evaluation.labelled import LabelledCase
from pprl.linkage.methods.registry import catalogue
from pprl.schema.schema import Schema
from pprl.trial.choices import Choices

_WORTHWHILE_GAIN = 0.001
"""The least gain in F1 that counts. A smaller gain is as likely to come from the throwaway secret."""
_BUDGET_FACTORS = (0.5, 1.6)
"""What a field's bits are multiplied by: one try with fewer, and one with more."""
_TUNED_STAGES = ("similarity", "clustering")
# F1 is averaged over this many keys in the search, and over this many others in the check on held-out people.
_SEARCH_KEYS = 2
_CHECK_KEYS = 3


@dataclass(frozen=True)
class Setup:
    schema: Schema
    use: dict[str, str] = field(default_factory=dict)
    """The method of each stage that does not keep its default."""

    def f1(self, case: LabelledCase, seeds: range) -> float:
        """The mean F1 over one run for each of these seeds."""
        case = case.under(self.schema)
        runs = (case.link(Choices.of(self.use), seed) for seed in seeds)
        return mean(measures["f1"] for _, measures in runs)


class Tuned(NamedTuple):
    """The setup to use, and the F1 before and after on people that the search did not see."""

    setup: Setup
    before: float
    after: float


def tune(case: LabelledCase, records: int, seed: int, progress: Progress) -> Tuned:
    """Search on about this many records at most, and check on as many others."""
    share = min(0.5, records / case.truth.height)
    searched = case.part(0, share)
    held_out = case.part(1 - share, 1)
    search_seeds = range(seed, seed + _SEARCH_KEYS)
    check_seeds = range(search_seeds.stop, search_seeds.stop + _CHECK_KEYS)

    original = Setup(case.schema)
    best = _search(original, searched, search_seeds, progress)
    before = original.f1(held_out, check_seeds)
    after = best.f1(held_out, check_seeds)
    return Tuned(best, before, after) if after > before else Tuned(original, before, before)


def _search(start: Setup, case: LabelledCase, seeds: range, progress: Progress) -> Setup:
    """One greedy pass: over each field's budget, then over each stage's method."""
    best = start
    best_f1 = best.f1(case, seeds)
    steps: list[int | str] = [*range(len(case.schema.fields)), *_TUNED_STAGES]
    with progress.stage("tune") as advance:
        for done, step in enumerate(steps, 1):
            variants = _other_budgets(best, step) if isinstance(step, int) else _other_methods(best, step, case)
            for variant in variants:
                f1 = variant.f1(case, seeds)
                if f1 > best_f1 + _WORTHWHILE_GAIN:
                    best = variant
                    best_f1 = f1
            advance(done / len(steps))
    return best


def _other_budgets(setup: Setup, place: int) -> list[Setup]:
    if len(setup.schema.fields) == 1:
        return []
    return [replace(setup, schema=_rebudgeted(setup.schema, place, factor)) for factor in _BUDGET_FACTORS]


def _rebudgeted(schema: Schema, place: int, factor: float) -> Schema:
    """The field at this place gets `factor` times its bits, and then all are scaled so that the total stays."""
    budgets: list[float] = [schema_field.bits for schema_field in schema.fields]
    total = sum(budgets)
    budgets[place] *= factor
    scale = total / sum(budgets)
    fields = tuple(
        schema_field.model_copy(update={"bits": max(1, int(budget * scale))})
        for schema_field, budget in zip(schema.fields, budgets, strict=True)
    )
    return schema.model_copy(update={"fields": fields})


def _other_methods(setup: Setup, stage: str, case: LabelledCase) -> list[Setup]:
    unsuitable = {"labels"}
    if case.duplicates or len(case.extracts) == 1:
        unsuitable.add("one-to-one")
    names = [name for name, method in catalogue()[stage].items() if not method.traits & unsuitable]
    return [replace(setup, use=setup.use | {stage: name}) for name in names]

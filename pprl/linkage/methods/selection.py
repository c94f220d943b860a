"""The methods that a linkage uses, completed with fitting partners and checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from pprl.core.errors import InputError
from pprl.core.extras import require
from pprl.core.wording import Message
from pprl.linkage.methods.blocking_keys import BlockKeys
from pprl.linkage.methods.learned import LearnedModel
from pprl.linkage.methods.registry import Method, choose, methods_of, standard_spelling

_DEFAULTS = {"blocking": "automatic", "clustering": "average-linkage"}
"""The default method of each stage. The default similarity depends on the schema, so `scoring/select.py` picks it."""
_META_BLOCKING_DEFAULTS = {"weighting": "js", "pruning": "wnp"}
_STAGE_OF_MODEL = {"meta-blocking": "weighting", "classifier": "similarity"}


@dataclass(frozen=True)
class MethodSelection:
    """The method that was chosen for each stage. None stands for the default."""

    blocking: Method | None = None
    sizing: tuple[Method, ...] = ()
    weighting: Method | None = None
    pruning: Method | None = None
    similarity: Method | None = None
    clustering: Method | None = None

    @classmethod
    def of(cls, use: Mapping[str, str], model: LearnedModel | None) -> "MethodSelection":
        use = _completed({standard_spelling(stage): typed for stage, typed in use.items()}, model)
        chosen: dict[str, Any] = {stage: choose(stage, typed) for stage, typed in use.items() if stage != "sizing"}
        for purpose, stage in _STAGE_OF_MODEL.items():
            if stage in chosen and "labels" in chosen[stage].traits:
                if not model or model.purpose != purpose:
                    source = Message("`pprl learn`", "labelled pairs in a trial run")
                    raise InputError(f"the learned {stage} needs a {purpose} model, from " + source)
                chosen[stage] = replace(chosen[stage], parameters={"model": model})
        if "sizing" in use:
            chosen["sizing"] = tuple(choose("sizing", typed) for typed in use["sizing"].split("+"))
        selection = cls(**chosen)
        if selection.compares_every_pair and selection.weighting:
            raise InputError(
                "exhaustive search is one block, in which every pair would weigh the same; "
                "choose another blocker, or no weighting and pruning"
            )
        return selection

    def for_stage(self, stage: Literal["blocking", "clustering"]) -> Method:
        """The chosen method, or the default."""
        chosen: Method | None = getattr(self, stage)
        return chosen or methods_of(stage)[_DEFAULTS[stage]]

    @property
    def compares_every_pair(self) -> bool:
        return self.blocking is not None and self.blocking.name == "exhaustive" and not self.sizing

    @property
    def searches_in_kernel(self) -> bool:
        """Whether the kernel can do the blocking as it compares, which is far quicker than listing blocks first."""
        if self.sizing or self.weighting:
            return False
        return not self.blocking or ("kernel" in self.blocking.traits and not self.blocking.parameters)

    @property
    def blocking_names(self) -> str:
        steps = [self.blocking, *self.sizing, self.weighting, self.pruning]
        return ", ".join(step.name for step in steps if step)

    @property
    def block_keys(self) -> BlockKeys | None:
        """What owners must send beside their filters."""
        if not (self.blocking and "keys" in self.blocking.traits):
            return None
        parameters = self.blocking.parameters
        fields = tuple(name.strip() for name in parameters.get("fields", "").split("+") if name.strip())
        together = parameters.get("together", BlockKeys.together)
        return BlockKeys(self.blocking.name.removesuffix("-keys"), fields, together)

    def check_fits(self, *, duplicates: bool) -> None:
        if duplicates and self.clustering and "one-to-one" in self.clustering.traits:
            raise InputError(
                f"{self.clustering.name} gives each record one partner, so it cannot link duplicates. "
                "Leave the clustering at its default, which can."
            )

    def check_installed(self) -> None:
        if self.blocking and "faiss" in self.blocking.traits:
            require("faiss", self.blocking.name)


def _completed(use: dict[str, str], model: LearnedModel | None) -> dict[str, str]:
    """The typed methods, together with those that they cannot do without."""
    if model:
        stage = _STAGE_OF_MODEL[model.purpose]
        use = {stage: "learned"} | use
        if standard_spelling(use[stage]) != "learned":
            raise InputError(f"the model does the {stage}, so leave out either the model or the {stage} method")
    if use.keys() & _META_BLOCKING_DEFAULTS.keys():
        use = _META_BLOCKING_DEFAULTS | use
    if use.keys() & {"weighting", "sizing"}:
        use = {"blocking": "hamming-lsh"} | use
    return use

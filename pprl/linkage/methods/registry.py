"""Every method of every stage, defaults included, and how a typed choice such as `canopy:loose=0.7` finds one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeVar

import pydantic

from pprl.core.documents import Part
from pprl.core.errors import InputError

_MODULES = {
    "blocking": (
        "pprl.schemes.filters.unit.methods.kernel_methods",
        "pprl.schemes.filters.unit.methods.blockers",
        "pprl.schemes.filters.unit.methods.faiss",
    ),
    "sizing": ("pprl.schemes.filters.unit.methods.sizing",),
    "weighting": ("pprl.schemes.filters.unit.methods.weighting",),
    "pruning": ("pprl.schemes.filters.unit.methods.pruning",),
    "similarity": ("pprl.schemes.filters.unit.scoring.similarity", "pprl.schemes.filters.unit.scoring.classifier"),
    "clustering": ("pprl.linkage.clustering.average_linkage", "pprl.linkage.clustering.alternatives"),
}
"""Where each stage's methods are written. They load on first use, so that reading a manifest does not load Numba."""
STAGES = tuple(_MODULES)

CHRISTEN = "Christen, Data Matching (2012)"
EDBT = "Stetsikas, Karapiperis, Papadakis and Koubarakis (EDBT 2026)"
THIS_SUITE = "this suite"

Trait = Literal[
    "unlisted",  # a default that the schema or the size of the files selects, and that nobody can type
    "kernel",  # a blocker that gives a plan for the kernel, and no blocks
    "keys",  # a blocker for which owners send blocking keys
    "faiss",  # needs that extra
    "labels",  # needs a model from `pprl learn`
    "one-to-one",  # a clustering that gives a record one partner in each file
]
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Method:
    stage: str
    name: str
    source: str
    function: Callable[..., Any]
    """The function that does the work.

    Its keyword-only arguments are the parameters, and the first line of its docstring is the summary.
    """
    traits: frozenset[Trait]
    parameters: dict[str, Any] = field(default_factory=dict)
    """The parameters that the user typed."""

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]

    @property
    def options(self) -> list[inspect.Parameter]:
        arguments = inspect.signature(self.function).parameters.values()
        return [argument for argument in arguments if argument.kind is argument.KEYWORD_ONLY]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments, **self.parameters)


_REGISTERED: list[Method] = []


def method(stage: str, name: str, source: str, *traits: Trait) -> Callable[[_Function], _Function]:
    """Register a function as a method. Its module must be one that this file names for the stage."""

    def register(function: _Function) -> _Function:
        _REGISTERED.append(Method(stage, name, source, function, frozenset(traits)))
        return function

    return register


@cache
def methods_of(stage: str) -> dict[str, Method]:
    """A stage's methods by name, in the order in which they are written."""
    modules = [import_module(name).__name__ for name in _MODULES[stage]]
    methods = [entry for entry in _REGISTERED if entry.stage == stage]
    methods.sort(key=lambda entry: modules.index(entry.function.__module__))
    return {entry.name: entry for entry in methods}


def catalogue() -> dict[str, dict[str, Method]]:
    """For each stage, the methods that a user can choose."""
    return {stage: _listed(stage) for stage in STAGES}


def _listed(stage: str) -> dict[str, Method]:
    return {name: entry for name, entry in methods_of(stage).items() if "unlisted" not in entry.traits}


def standard_spelling(name: str) -> str:
    hyphenated = name.strip().lower().replace("_", "-").replace(" ", "-")
    return hyphenated.replace("neighborhood", "neighbourhood").replace("center", "centre")


def choose(stage: str, typed: str) -> Method:
    """The method that was typed as `NAME` or `NAME:PARAMETER=VALUE,...`, with its parameters checked."""
    if stage not in STAGES:
        raise InputError(f"there is no stage '{stage}'; the stages are {', '.join(STAGES)}")
    name, _, settings = typed.partition(":")
    known = _listed(stage)
    chosen = known.get(standard_spelling(name))
    if chosen is None:
        raise InputError(f"there is no {stage} method '{name}'; choose from {', '.join(known)}")
    return replace(chosen, parameters=_checked_parameters(chosen, settings))


def _checked_parameters(chosen: Method, settings: str) -> dict[str, Any]:
    typed = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = setting.partition("=")
        typed[key.strip().lower()] = value.strip()
    fields: dict[str, Any] = {option.name: (option.annotation, option.default) for option in chosen.options}
    model = pydantic.create_model("Parameters", __base__=Part, **fields)
    checked = model.checked(typed, f"{chosen.name} takes {', '.join(fields) or 'no parameter'}")
    return {key: getattr(checked, key) for key in typed}

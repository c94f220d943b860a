"""`pprl methods`: list what each stage of the matcher can use."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.console import say

if TYPE_CHECKING:
    from pprl.linkage.methods.registry import Method

_NAME_WIDTH = 22
_DEFINITIONS = {
    "weighting": (
        "The sn- and cn- forms of cosine, Dice and Jaccard divide by the two records' own sums over their blocks, "
        "so they end at 1. privJedAI 0.0.5 divides by their numbers of neighbours, and gets other weights."
    ),
    "pruning": (
        "The default k of cnp and reciprocal-cnp is a record's mean number of blocks, rounded down, less one, and at "
        "least 1. privJedAI 0.0.5 does not subtract the one."
    ),
    "clustering": (
        "best-match is many-to-one here. In pyJedAI 0.3.6 it is one-to-one: each record in turn takes its best "
        "partner that is still free. The nearest to that here is unique-mapping."
    ),
}
"""A note for each stage in which another tool uses one of our names for something else."""


def methods(as_json: Annotated[bool, typer.Option("--json", help="Only the names, by stage.")] = False) -> None:
    """List the methods that --use STAGE=NAME takes."""
    if as_json:
        say(json.dumps(_names_by_stage(), indent=1))
    else:
        _print_descriptions()


def _names_by_stage() -> dict[str, list[str]]:
    """The methods' names by stage. Methods that need labels are listed apart, so that any other runs on any files."""
    from pprl.linkage.methods.registry import catalogue
    from pprl.schemes.filters.trial.string_measures import MEASURES

    names: dict[str, list[str]] = {}
    with_labels = []
    for stage, stage_methods in catalogue().items():
        names[stage] = []
        for name, method in stage_methods.items():
            if "labels" in method.traits:
                with_labels.append(f"{stage}={name}")
            else:
                names[stage].append(name)
    return names | {"plaintext": list(MEASURES), "with_labels": with_labels}


def _print_descriptions() -> None:
    from pprl.linkage.methods.registry import catalogue
    from pprl.schemes.filters.trial.string_measures import MEASURES

    for stage, stage_methods in catalogue().items():
        say(stage)
        for method in stage_methods.values():
            say(f"  {method.name:<{_NAME_WIDTH}}{_describe(method)}")
        if stage in _DEFINITIONS:
            say(f"  Note: {_DEFINITIONS[stage]}")
    say("plaintext (trial runs only)")
    for name, measure in MEASURES.items():
        say(f"  {name:<{_NAME_WIDTH}}{measure.__doc__}")
    say("Parameters follow a colon, as in --use blocking=canopy:loose=0.7,tight=0.9. Next: `pprl compare` tries them.")


def _describe(method: "Method") -> str:
    description = f"{method.summary} Source: {method.source}."
    options = [f"{option.name}={option.default}" if option.default else option.name for option in method.options]
    if options:
        description += f" [{', '.join(options)}]"
    return description

"""What a trial run is asked to use: the matcher's settings, and perhaps a baseline in the clear."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pprl.core.errors import InputError
from pprl.core.wording import Message
from pprl.linkage.methods.learned import LearnedModel
from pprl.linkage.methods.registry import standard_spelling
from pprl.linkage.settings import Settings
from pprl.schemes.filters.trial.string_measures import MEASURES
from pprl.schemes.profiles import needing_filters


@dataclass(frozen=True)
class Choices:
    settings: Settings
    plaintext: str | None = None
    """The string measure of a baseline that scores the values themselves."""

    @classmethod
    def of(cls, use: Mapping[str, str], model: Path | None = None, **settings: object) -> "Choices":
        methods = {standard_spelling(stage): name for stage, name in use.items()}
        plaintext = methods.pop("plaintext", None)
        if plaintext is not None:
            plaintext = standard_spelling(plaintext)
            if plaintext not in MEASURES:
                raise InputError(f"There is no plaintext method '{plaintext}'. Choose from {', '.join(MEASURES)}.")
        learned = LearnedModel.load_toml(model) if model else None
        checked = Settings.checked({**settings, "use": methods, "model": learned}, "Cannot link")
        if plaintext and (checked.methods.similarity or checked.threshold):
            raise InputError(
                "A plaintext baseline scores the values, so it takes no similarity or threshold of filters. "
                "Leave out either the baseline or that choice."
            )
        return cls(checked, plaintext)

    @property
    def needing_filters(self) -> list[str]:
        """The choices that work only on whole filters, in words."""
        baseline = ["a plaintext baseline"] if self.plaintext else []
        return needing_filters(self.settings) + baseline


DEFAULTS = Choices(Settings())


def parse_use(typed: Iterable[str]) -> dict[str, str]:
    """The method of each stage, from choices typed as STAGE=NAME.

    Only sizing may be given several times, and its methods follow each other.
    """
    use: dict[str, str] = {}
    for choice in typed:
        stage, _, name = choice.partition("=")
        stage = standard_spelling(stage)
        if not name.strip():
            where_listed = Message("`pprl methods` lists them.", "The manual's page on methods lists them.")
            raise InputError("Write a choice as STAGE=NAME, as in blocking=canopy. " + where_listed)
        if stage not in use:
            use[stage] = name
        elif stage == "sizing":
            use[stage] += f"+{name}"
        else:
            raise InputError(f"The stage {stage} takes one method, but was given several. Keep one of them.")
    return use

"""What a run was given, for its report to name. It holds headers and settings, and no field value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pprl.linkage.settings import Settings
from pprl.schema.schema import Schema


@dataclass(frozen=True)
class RunSetup:
    schema: Schema
    settings: Settings
    files: Mapping[str, str] = field(default_factory=dict)
    """The name of each source's file in a trial run. The unit knows none."""
    further_options: tuple[str, ...] = ()
    """The options that the matcher's settings do not hold, in words."""

    @property
    def options(self) -> list[str]:
        """The options that are not the defaults, in words."""
        return [*self._settings_in_words(), *self.further_options]

    def _settings_in_words(self) -> Iterator[str]:
        settings = self.settings
        if settings.given_threshold:
            yield f"a score threshold of {settings.given_threshold:.3f}"
        if settings.probability:
            yield f"a cut at a probability of {settings.probability}"
        if settings.precision:
            yield f"a precision of at least {settings.precision}"
        if settings.completeness != Settings().completeness:
            yield f"a search that keeps {settings.completeness:.1%} of the matches"
        if settings.model:
            yield "a model that was learned from labels"
        for stage, method in settings.use.items():
            yield f"{stage} by {method}"

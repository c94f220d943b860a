"""Which of the matcher's settings the blind profile cannot honour."""

from pprl.linkage.settings import Settings


def needing_filters(settings: Settings) -> list[str]:
    """The given settings that work only on whole filters, in words. A precision and a cut work under any profile."""
    is_given = {
        "a threshold": settings.threshold is not None,
        "a choice of methods": bool(settings.use),
        "a learned model": settings.model is not None,
        "a completeness": settings.completeness != Settings().completeness,
    }
    return [setting for setting, given in is_given.items() if given]

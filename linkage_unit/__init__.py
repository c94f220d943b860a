"""The linkage unit: `pprl-unit`, and the class `Unit`. Every module below is private."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linkage_unit.unit import Unit

__all__ = ["Unit"]


def __getattr__(name: str) -> object:
    """Load `Unit` on first use, so that `--help` is quick."""
    if name not in __all__:
        raise AttributeError(f"module 'linkage_unit' has no attribute '{name}'")
    from linkage_unit.unit import Unit

    return Unit

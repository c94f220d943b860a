"""What outlasts an amendment: the last run, and the releases to a study that it leaves alone."""

from collections.abc import Sequence

from pprl.agreement.manifest import Manifest
from pprl.core.options import Role


def keeps_linkage(old: Manifest, new: Manifest) -> bool:
    """Whether a run that was made under the old terms can be served under the new."""
    return old.encodes_as(new) and _linkage_terms(old) == _linkage_terms(new)


def _linkage_terms(manifest: Manifest) -> tuple[object, ...]:
    """The terms on which a run depends.

    Owners who withdrew are not among them: the unit relinked at the time, and an amendment only records it.
    """
    policy = manifest.policy
    removed = {owner for owner, withdrawal in manifest.departed.items() if not withdrawal}
    duplicates = [policy.terms(owner).duplicates for owner in manifest.owners]
    of_policy = (policy.owners_learn, policy.publish, policy.matching, duplicates)
    return (manifest.owner_cards, removed, *of_policy)


def keeps_releases(old: Manifest, new: Manifest, study: str) -> bool:
    """Whether what the owners released to this study under the old terms is good under the new."""
    if study not in old.studies or study not in new.studies:
        return False
    return keeps_linkage(old, new) and _study_terms(old, study) == _study_terms(new, study)


def _study_terms(manifest: Manifest, study: str) -> tuple[object, ...]:
    return (manifest.studies[study], manifest.card(study, Role.RESEARCHER))


def unchanged_since(study: str, manifests: Sequence[Manifest]) -> int:
    """The place of the earliest manifest whose releases to this study are still good under the last."""
    place = len(manifests) - 1
    while place and keeps_releases(manifests[place - 1], manifests[place], study):
        place -= 1
    return place


def began_at(name: str, manifests: Sequence[Manifest]) -> int:
    """The place of the manifest that added this study. One that was ended and added again is another study."""
    place = len(manifests)
    while place and name in manifests[place - 1].studies:
        place -= 1
    return place


def ids_began_at(name: str, manifests: Sequence[Manifest]) -> int:
    """The place of the manifest since which this study has its IDs. Another cut makes other people, with new ones."""
    place = len(manifests)
    first = began_at(name, manifests)
    while place > first and manifests[place - 1].studies[name].probability == manifests[-1].studies[name].probability:
        place -= 1
    return place


def lasting_name(study: str, manifests: Sequence[Manifest]) -> str:
    """A name for the study that no amendment changes. A later study that reuses an ended one's name gets another."""
    return f"{study} {began_at(study, manifests)}"


def needing_releases(old: Manifest, new: Manifest, owner: str) -> list[str]:
    """The studies to which an amendment has this owner release, for the first time or again."""
    return [study for study in new.studies_of(owner) if not keeps_releases(old, new, study)]

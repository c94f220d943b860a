"""Why a study that was fetched earlier may not be the present one."""

from pprl.agreement.studies.continuity import keeps_releases
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.client.withdrawals import known_withdrawals
from researcher.study import Study, last_parts


def known_changes(study: Study, member: Membership) -> list[str]:
    """What the researcher's own folder shows to have happened since, each as a sentence."""
    departed = {*known_withdrawals(member.folder), *member.manifest.departed}
    sentences = [
        f"{owner} has left the project since these tables were fetched. Ask {owner} whether you may keep its data."
        for owner in study.tables
        if owner in departed
    ]
    mandates = {"The project": member.manifest.policy, "The study": member.manifest.studies.get(study.name)}
    sentences += [
        f"{subject} ended on {mandate.ends}. Erase these tables, unless your agreement lets you keep them."
        for subject, mandate in mandates.items()
        if mandate and mandate.has_ended
    ]
    if not keeps_releases(study.manifest, member.manifest, study.name):
        sentences.append("The study's terms have been amended since these tables were fetched.")
    return sentences


def notes_on_a_new_shift(member: Membership) -> list[str]:
    """A warning if the date shift was amended.

    Study IDs outlast that, so nothing else stops a mix of dates under two.
    """
    study = member.identity.name
    manifests = member.invitation.manifests
    shifts = [manifest.studies[study].date_shift for manifest in manifests if study in manifest.studies]
    if len(set(shifts)) == 1:
        return []
    return [
        "An amendment has changed this study's date shift. Do not mix these dates with any that you fetched before it."
    ]


def changes_at_the_unit(study: Study, listing: wire.GetStudyResponse) -> list[str]:
    """How the study differs from the one that the unit serves."""
    served = last_parts(listing)
    sentences = []
    if listing.run != study.run:
        sentences.append(f"These tables are of run {study.run}, and the unit serves run {listing.run}.")
    sentences += [f"{owner} has made a new release." for owner in served if served[owner] != study.releases.get(owner)]
    sentences += [f"{owner}'s payload is not served any more." for owner in study.releases if owner not in served]
    if not sentences and study.edition not in (b"", listing.edition):
        sentences.append("An owner's records have changed since, so some of these people may no longer be served.")
    return sentences

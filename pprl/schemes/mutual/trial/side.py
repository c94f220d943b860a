"""A trial run under the mutual profile. It counts in the clear, since equal values and only those give equal tags."""

from pprl.core.errors import InputError
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pipeline import Linkage
from pprl.linkage.resources import Resources
from pprl.schemes.match_keys.trial import MatchKeyTrial, PooledRows, TrialOwner
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.owner.in_clear import count_across_files, own_non_matches
from pprl.schemes.mutual.unit.linking import Source, graded_by_counts, link_by_counts


class Side(MatchKeyTrial):
    def link_handles(
        self,
        owners: list[TrialOwner],
        resources: Resources,
        constraints: LinkConstraints[InSources],
        *,
        duplicates: bool,
    ) -> Linkage:
        if resources.scheduler:
            raise InputError(
                "A trial run under the mutual profile counts on this machine, so it takes no scheduler. "
                "Leave that option out."
            )
        layout = MutualLayout.of(self.setup.schema)
        progress = self.setup.progress
        sources = []
        with progress.stage("sample"):
            for owner in owners:
                individuals = owner.found.leaders[owner.file.persons]
                non_matches = own_non_matches(layout, owner.file.rows, individuals, padded=False)
                sources.append(Source(owner.name, owner.handle_count, duplicates, non_matches))
        with progress.stage("search"):
            graded = graded_by_counts(layout, count_across_files(layout, *PooledRows.of(owners)))
        return link_by_counts(
            layout, sources, graded, self.setup.settings, progress, constraints, keep_candidates=resources.candidates
        )

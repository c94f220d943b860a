"""A trial run under the blind profile. It makes no masks, since they cancel in each of the unit's comparisons."""

from pprl.core.arrays import Flags, in_parallel
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.pipeline import Linkage
from pprl.linkage.resources import Resources
from pprl.schemes.blind.trial.on_cluster import compare_on_cluster
from pprl.schemes.blind.unit.linking import BlindJob, BlindSource, link_or_update_blind
from pprl.schemes.match_keys.owner.compare import compare_across_files
from pprl.schemes.match_keys.trial import MatchKeyTrial, PooledRows, TrialOwner
from pprl.schemes.match_keys.vectors import ComparisonTable


class Side(MatchKeyTrial):
    def link_handles(
        self,
        owners: list[TrialOwner],
        resources: Resources,
        constraints: LinkConstraints[InSources],
        *,
        duplicates: bool,
    ) -> Linkage:
        progress = self.setup.progress

        def compare(changed: Flags | None) -> ComparisonTable:
            with progress.stage("search"):
                pooled = PooledRows.of(owners)
                if resources.scheduler:
                    return compare_on_cluster(*pooled, resources)
                return compare_across_files(*pooled)

        def source_of(owner: TrialOwner) -> BlindSource:
            return BlindSource(owner.name, owner.handle_count, duplicates, owner.own_pairs.sample(owner.file.keys))

        with progress.stage("sample"):
            sources = in_parallel(source_of, owners)
        job = BlindJob(
            sources, owners[0].file.rows.layout, self.setup.settings, progress, compare, resources, constraints
        )
        return link_or_update_blind(job, None, full=True).linkage

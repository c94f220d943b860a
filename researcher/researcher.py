"""The researcher's public class, which the commands and the pages call too. `docs/python.md` describes it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pprl.client.participant import Participant
from pprl.core.options import Role

if TYPE_CHECKING:
    from researcher.study import Study


class Researcher(Participant):
    role = Role.RESEARCHER

    def fetch(self, *, wait: bool = False, timeout: float | None = None, sealed: Iterable[str | Path] = ()) -> "Study":
        """Fetch the last complete result, or with `wait` the newest, and keep it. `sealed` files came by hand."""
        from pprl.agreement.status import waiting_for_any_result, waiting_for_releases
        from researcher.outdated import notes_on_a_new_shift
        from researcher.saved_study import save_study, unchanged_study
        from researcher.study import fetch_study

        obstacle = waiting_for_releases if wait or timeout is not None else waiting_for_any_result
        member = self._when_ready(obstacle, wait=wait, timeout=timeout)
        by_hand = [Path(path) for path in sealed]
        study = (None if by_hand else unchanged_study(member)) or fetch_study(member, by_hand, self.listener.progress)
        save_study(member, study)
        if study.note_on_newer_result:
            self.listener.warn(study.note_on_newer_result)
        for note in notes_on_a_new_shift(member):
            self.listener.warn(note)
        return study

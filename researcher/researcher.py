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
        """Fetch the study, and keep it in the folder. `sealed` names the files that came by hand."""
        from pprl.agreement.status import waiting_for_releases
        from researcher.outdated import notes_on_a_new_shift
        from researcher.saved_study import save_study
        from researcher.study import fetch_study

        member = self._when_ready(waiting_for_releases, wait=wait, timeout=timeout)
        study = fetch_study(member, [Path(path) for path in sealed], self.listener.progress)
        save_study(member, study)
        for note in notes_on_a_new_shift(member):
            self.listener.warn(note)
        return study

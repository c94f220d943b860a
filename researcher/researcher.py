"""The researcher's public class, which the commands and the pages call too. `docs/python.md` describes it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pprl.client.participant import Participant
from pprl.core.errors import InputError
from pprl.core.options import Format, Role
from pprl.core.wording import Message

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
        if member.manifest.studies[member.identity.name].counts_only:
            remedy = Message("Run `pprl-researcher counts`.", "This page shows them.")
            raise InputError("This study gets counts only, and has no tables. " + remedy)
        by_hand = [Path(path) for path in sealed]
        study = (None if by_hand else unchanged_study(member)) or fetch_study(member, by_hand, self.listener.progress)
        save_study(member, study)
        if study.note_on_newer_result:
            self.listener.warn(study.note_on_newer_result)
        for note in notes_on_a_new_shift(member):
            self.listener.warn(note)
        return study

    def counts(self, *, wait: bool = False, timeout: float | None = None) -> dict[str, Any]:
        """The size of the overlap, for a study of counts only. A count under ten is None."""
        from pprl.agreement.status import waiting_for_any_result, waiting_for_releases
        from pprl.client.receiving.fetching import fetch_listing
        from researcher.study import counts_in

        member = self.member.up_to_date(self.member.status())
        if not member.manifest.studies[member.identity.name].counts_only:
            remedy = Message("Run `pprl-researcher fetch`.", "Fetch the study.")
            raise InputError("This study gets tables, and not counts only. " + remedy)
        obstacle = waiting_for_releases if wait or timeout is not None else waiting_for_any_result
        listing = fetch_listing(self._when_ready(obstacle, wait=wait, timeout=timeout))
        counts = counts_in(listing)
        self.listener.say(f"The counts of run {listing.run} are rounded to ten.")
        if listing.is_earlier:
            self.listener.warn("A newer run is under way.")
        for caption, count in counts.in_words():
            self.listener.say(f"  {caption}: {count}")
        return {"run": listing.run, "people": counts.people, "held_by": [held.model_dump() for held in counts.held_by]}

    def export(
        self,
        out: str | Path,
        *,
        format: str = Format.CSV,
        verbatim: bool = False,
        as_text: bool = False,
        study: "Study | None" = None,
    ) -> dict[str, Any]:
        """Write the tables and the report into a folder. Without `study` they are those of the last fetch."""
        from researcher.writing import files

        if format not in list(Format):
            raise InputError(f"The format is one of {', '.join(Format)}.")
        member, kind = self.member, Format(format)
        study, facts = (study, {}) if study else self._reopened()
        with files.writing_into(member, Path(out), files.table_paths(member, Path(out), kind, study)):
            return facts | files.write_study(
                member, study, Path(out), kind, self.listener, verbatim=verbatim, as_text=as_text
            )

    def report(self, out: str | Path, *, by: Sequence[str] = ()) -> dict[str, Any]:
        """Write an account of linkage error in the last fetch, with rates `by` these columns or else by each."""
        from researcher.account.account import account_of, columns_named, released_columns
        from researcher.account.wording import account_in_words
        from researcher.writing import files

        study, facts = self._reopened()
        account = account_of(study, columns_named(list(by), study) if by else released_columns(study))
        with files.writing_into(self.member, Path(out), tables=[]):
            files.write_account(self.member, study, account, Path(out))
        self.listener.say(account_in_words(study, account))
        return facts | files.account_facts(study, account) | {"report": Path(out) / files.REPORT_FILE}

    def _reopened(self) -> "tuple[Study, dict[str, Any]]":
        """The last fetch, and under `outdated` what the folder shows to have happened since."""
        from researcher.outdated import known_changes
        from researcher.saved_study import load_study

        study = load_study(self.member)
        changes = known_changes(study, self.member)
        for sentence in changes:
            self.listener.warn(sentence)
        return study, {"outdated": changes}

"""The owner's public class, which the commands and the pages call too. `docs/python.md` describes it.

Each step imports what it needs when it runs, so that no command waits for the encoder unless it encodes.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pprl.client.participant import Participant
from pprl.commands.console import refuse_overwrite
from pprl.commands.tables import Reading
from pprl.core.errors import DamagedError, DeniedError, InputError, NoRowsError, PprlError
from pprl.core.options import OwnersLearn, Role
from pprl.core.wording import Message

if TYPE_CHECKING:
    import polars as pl

    from owner_agent.governance.amendments import Proposal
    from owner_agent.governance.opting_out import OptedOut
    from owner_agent.reading.checked import Checked
    from owner_agent.reading.intake import Intake, OptOutChoice
    from owner_agent.receiving import ReceivedStudy
    from owner_agent.releasing.release import Released
    from owner_agent.submitting.submission import Submitted
    from pprl.agreement.governance.receipts import Receipt
    from pprl.agreement.wire.linkage_pb2 import Delivery, GetStatusResponse
    from pprl.client.membership import Membership
    from pprl.client.party import Party
    from pprl.records.mapping.config import ColumnMapping
    from pprl.records.table import Table
    from pprl.schema.schema import Schema

_Settings = Mapping[str, Any] | Reading | None
"""How to read the records: the settings of a mapping file, or a command's options."""
_File = str | Path | None


class Owner(Participant):
    """A data owner, with its folder. In each step, `records` is a Polars or pandas frame, or the path of a file."""

    role = Role.OWNER

    def status(self) -> dict[str, Any]:
        """Ask the unit whom the project is waiting for. A unit that was restored gets this owner's confirmation."""
        from owner_agent.reading.opt_outs import OptOuts

        unreached = self._tell_unreached(self.listener.say)
        opt_outs = OptOuts.of_party(self.party)
        try:
            opt_outs.ids()
        except (InputError, DamagedError) as error:  # the last list that was given is not in force
            self.listener.say(str(error))
        return {"opt_outs_unreached": unreached, **super().status()}

    def opt_out(self, ids: _File = None, *, confirm_opt_out: bool = False, parcel: _File = None) -> "OptedOut":
        """Store the list in this file, if one is given, and take its people out of all the folder's projects."""
        from owner_agent.governance.opting_out import act_on_list, store_list

        choice = self._announce(ids, confirmed=confirm_opt_out)
        refuse_overwrite([choice.file], _path(parcel))
        for note in store_list(self.party, choice):
            self.listener.say(note)
        outcome = act_on_list([self.member] if parcel else self.party.memberships(), self.listener, _path(parcel))
        self._tell_unreached(self.listener.warn)
        for member in () if parcel else self.party.memberships():
            self._take_turns_in_passing(member)
        return outcome

    def check(
        self,
        records: Any = None,
        *,
        changes: bool = False,
        remove: _File | Sequence[str] = None,
        mapping: _Settings = None,
        opt_out: _File = None,
        confirm_opt_out: bool = False,
        schema: _File = None,
        outputs: Sequence[Path | None] = (),
    ) -> "Checked":
        """Clean and check the records, and send nothing. `outputs` are files that the caller means to write.

        With `changes` or `remove`, this checks the whole extract that `submit` would make with them.
        """
        from owner_agent.reading.checked import clean_and_check
        from pprl.schema.schema import Schema

        choice = self._announce(opt_out, confirmed=confirm_opt_out)
        refuse_overwrite([_path(records), _path(schema), choice.file], *outputs)
        member = self.member if self.project or self.has_joined else None
        given = Schema.load_toml(Path(schema)) if schema else None
        if changes or remove is not None:
            intake = self._take_in_feed(records, mapping, choice, changes=changes, remove=remove)
        else:
            intake = self._take_in(records, mapping, member, choice, given)
        return clean_and_check(intake, member, self.listener, given)

    def submit(
        self,
        records: Any = None,
        *,
        changes: bool = False,
        remove: _File | Sequence[str] = None,
        mapping: _Settings = None,
        opt_out: _File = None,
        confirm_opt_out: bool = False,
        despite_check: bool = False,
        confirm_removals: bool = False,
        pad_to: int | None = None,
        parcel: _File = None,
    ) -> "Submitted":
        """Check the records, encode their identifying fields, and send the unit what it does not hold yet.

        With `changes`, the records add to or replace those of the last extract. `remove` lists local IDs to take out.
        """
        from owner_agent.reading.checked import clean_and_check
        from owner_agent.submitting.held import Held
        from owner_agent.submitting.removals import Removals
        from owner_agent.submitting.rows import prepare_submission
        from owner_agent.submitting.submission import send_checked
        from owner_agent.transport import open_transport

        choice = self._announce(opt_out, confirmed=confirm_opt_out)
        refuse_overwrite([_path(records), choice.file, _path(remove)], _path(parcel))
        intake = self._take_in_feed(records, mapping, choice, changes=changes, remove=remove)
        held = Held.of(open_transport(self.member, _path(parcel)))
        if changes or records is None:
            held.check_folder_is_current()
        checked = clean_and_check(intake, held.transport.member, self.listener, measure_keys=False)
        checked.enforce(despite_check=despite_check)
        Removals.of(held, checked).enforce(confirmed=confirm_removals)
        submission = prepare_submission(held, checked.extract, pad_to, self.listener.progress)
        names_list = bool(choice.file or choice.confirmed)
        submitted = send_checked(held, checked, submission, self.listener.progress, names_list=names_list)
        if not parcel:
            self._take_turns_in_passing()
        return submitted

    def turns(self, *, wait: bool = False, timeout: float | None = None, parcel: _File = None) -> dict[str, int]:
        """Apply this owner's turn key to the other owners' rows that wait, and return their number for each owner.

        With `wait` or `timeout`, go on until every owner has submitted and no turn is left for anyone.
        """
        from owner_agent.transport import open_transport
        from owner_agent.turns import take_turns
        from pprl.agreement.status import waiting_for

        if parcel and (wait or timeout is not None):
            raise InputError("A parcel holds only the turns that were waiting when it was made, so do not wait.")
        refuse_overwrite([], _path(parcel))
        taken = Counter(take_turns(open_transport(self.member, _path(parcel)), self.listener))

        def obstacle(status: "GetStatusResponse") -> str | None:
            status, more = self._after_own_turns(status)
            taken.update(more)
            return waiting_for(status) if status.yet_to_submit or status.rows_awaiting_turn else None

        if wait or timeout is not None:
            self._when_ready(obstacle, wait=wait, timeout=timeout)
        return dict(taken)

    def links(self, *, wait: bool = False, timeout: float | None = None) -> "pl.DataFrame":
        """Fetch a link ID for every submitted ID."""
        from owner_agent.links import fetch_links
        from owner_agent.submitting.confirming import confirm_if_asked
        from pprl.agreement.status import waiting_for_links

        member = self.member
        status = member.status()
        confirm_if_asked(member, status)
        name, owners_learn = member.identity.name, member.up_to_date(status).manifest.policy.owners_learn
        if owners_learn is OwnersLearn.NOTHING:
            raise DeniedError("Under this project's policy, owners get no link IDs.")
        member = self._when_ready(
            lambda status: waiting_for_links(self._after_own_turns(status)[0], name, owners_learn),
            wait=wait,
            timeout=timeout,
        )
        with self.listener.progress.stage("fetch"):
            return fetch_links(member)

    def release(
        self,
        records: Any,
        *,
        mapping: _Settings = None,
        opt_out: _File = None,
        confirm_opt_out: bool = False,
        changes: bool = False,
        row_key: str | None = None,
        confirm_removals: bool = False,
        payload_columns: Mapping[str, str] | None = None,
        studies: Sequence[str] = (),
        withhold: Sequence[str] = (),
        stop_withholding: Sequence[str] = (),
        override: Sequence[str] = (),
        reason: str | None = None,
        by_hand: _File = None,
        parcel: _File = None,
    ) -> "Released":
        """Release the payload columns that the terms approve, sealed to each study's researcher.

        With `changes` the rows are added to the last release, in place of any that have the same `row_key`.
        `payload_columns` has the records' header for each column that the terms call otherwise.
        A column in `withhold` arrives empty from now on, until a release names it in `stop_withholding`.
        """
        from owner_agent.releasing.held_back import Withholding
        from owner_agent.releasing.release import Released, guard_payloads, release_payloads
        from owner_agent.releasing.released_rows import Manner
        from owner_agent.transport import open_transport

        choice = self._announce(opt_out, confirmed=confirm_opt_out)
        refuse_overwrite([_path(records), choice.file], _path(by_hand), _path(parcel))
        if not parcel:
            self._take_turns_in_passing()
        try:
            intake = self._take_in(records, mapping, self.member, choice)
        except NoRowsError as error:
            if not changes or choice.file:  # a new opt-out list must not be passed over
                raise
            nothing = f"{error} The last release stays as it is."
            self.listener.say(nothing)
            return Released([], [nothing])
        if payload_columns:
            headers = {**intake.mapping.payload, **payload_columns}
            intake = replace(intake, mapping=intake.mapping.model_copy(update={"payload": headers}))
        withholding = Withholding(withhold, stop_withholding)
        progress = self.listener.progress
        return release_payloads(
            open_transport(self.member, _path(parcel)),
            lambda transport: (guard_payloads(transport, intake, studies, withholding, progress), override),
            self.listener,
            manner=Manner(changes, row_key, confirm_removals),
            reason=reason,
            by_hand=_path(by_hand),
        )

    def fetch_study(
        self,
        study: str | None = None,
        *,
        wait: bool = False,
        timeout: float | None = None,
        sealed: Sequence[str | Path] = (),
    ) -> "ReceivedStudy":
        """Fetch the payload of a study whose recipient this owner is, under local IDs. `sealed` files came by hand."""
        from owner_agent.receiving import as_recipient, fetch_received
        from owner_agent.submitting.confirming import confirm_if_asked
        from pprl.agreement.status import waiting_for_any_result, waiting_for_releases

        member = self.member
        status = member.status()
        confirm_if_asked(member, status)
        member = as_recipient(member.up_to_date(status), study)
        obstacle = waiting_for_releases if wait or timeout is not None else waiting_for_any_result

        def after_turns(status: "GetStatusResponse") -> str | None:
            return obstacle(member.status() if self._after_own_turns(status)[1] else status)

        member = self._when_ready(after_turns, wait=wait, timeout=timeout, member=member)
        received = fetch_received(member, [Path(path) for path in sealed], self.listener.progress)
        if not received.is_newest:
            self.listener.warn(f"This is the last complete result, of run {received.run}. A newer one is under way.")
        return received

    def look_up(self, request: str | Path, records: Any, *, mapping: _Settings = None) -> "pl.DataFrame":
        """The records that the operator's request names, for an approved review. Nothing is sent."""
        from owner_agent.reading.look_up import check_request, look_up
        from pprl.agreement.review_request import ReviewRequest

        asked = ReviewRequest.load(Path(request))
        check_request(asked, self.member)
        intake = self._take_in(records, mapping, self.member, self._announce(None, confirmed=False))
        return look_up(asked, intake, self.member, self.listener.warn)

    def receive(self, parcel: Path) -> "tuple[Delivery, pl.DataFrame | None]":
        """Open a parcel from the unit's operator. Returns what it holds, and the link IDs if they are among that."""
        from owner_agent import ledger, transport
        from owner_agent.links import links_by_local_id
        from owner_agent.locking import locked

        member = self.member
        delivery = transport.receive(member, parcel, self.listener.warn)
        links = links_by_local_id(member, delivery.links) if delivery.links else None
        held_digest = delivery.status.submission
        with locked(member):
            if held_digest and held_digest == ledger.latest_digest(member):
                ledger.delete_others(member, held_digest)
        return delivery, links

    def amendment(self, *, parcel: _File = None) -> "Proposal":
        """The amendment that the operator proposes, to read and to sign."""
        from owner_agent.governance.amendments import Proposal
        from owner_agent.transport import open_transport

        return Proposal.of(open_transport(self.member, _path(parcel)))

    def agreement(self, out: str | Path, *, invitation: _File = None, audit: _File = None) -> str:
        """Write the page for the privacy officer, and return the project's name. `invitation` serves before joining."""
        from owner_agent.governance.agreement import kept_audit, write_agreement
        from pprl.agreement.invitation import Invitation
        from pprl.schemes.audit.findings import Audit

        refuse_overwrite([_path(invitation), _path(audit)], Path(out))
        member = self.party.invited(Invitation.load(Path(invitation))) if invitation else self.member
        findings = Audit.load(Path(audit)) if audit else kept_audit(member)
        write_agreement(Path(out), member, findings)
        if not findings:
            remedy = Message("Run `pprl audit FILE --summary SUMMARY`, and give that as --audit.", "Run one first.")
            self.listener.warn("The page has no privacy audit. " + remedy)
        return member.manifest.name

    def receipts(self, file: _File = None) -> "list[Receipt]":
        """Check and keep the unit's receipts, which are fetched unless they came in a file. Returns all so far."""
        from owner_agent.governance.receipts import fetch_receipts, take_receipts

        return take_receipts(self.member, Path(file)) if file else fetch_receipts(self.member)

    def retract(self, study: str | None = None, *, parcel: _File = None) -> dict[str, Any]:
        """Have the unit erase the release to one study."""
        from owner_agent.governance import leaving

        member = self.member if parcel else leaving.with_latest_terms(self.member)
        study = leaving.study_to_retract_from(member, study)
        erased = leaving.retract_release(member, study, _path(parcel), self.listener.say)
        return {"project": member.manifest.name, "study": study, "erased": erased}

    def withdraw(self, *, parcel: _File = None) -> None:
        """Leave the project for good. The unit erases the submission and the releases."""
        from owner_agent.governance.leaving import withdraw_from_project

        withdraw_from_project(self.member, _path(parcel))

    def erase(self) -> None:
        from owner_agent.governance.leaving import erase_own_files

        erase_own_files(self.member)

    def _catch_up(self) -> None:
        from owner_agent.releasing.released_rows import notes_on_emptied
        from owner_agent.submitting.confirming import confirm_if_asked

        member = self.member
        status = member.status()
        confirm_if_asked(member, status)
        self._take_turns_in_passing()
        for note in notes_on_emptied(status, status.releases):
            self.listener.say(note)

    def _change_keys(self, change: Callable[["Party"], "Party"]) -> None:
        from owner_agent.ledger_files import protect_ledgers
        from owner_agent.locking import locked
        from owner_agent.reading.opt_outs import OptOuts

        with ExitStack() as locks:
            for member in self.party.memberships():
                locks.enter_context(locked(member))
            super()._change_keys(change)
            protect_ledgers(self.party)
            OptOuts.of_party(self.party).protect()

    def _after_own_turns(self, status: "GetStatusResponse") -> "tuple[GetStatusResponse, dict[str, int]]":
        """Take any turns that this status shows, and return the status after them and their rows."""
        if self.party.identity.name not in status.rows_awaiting_turn:
            return status, {}
        taken = self.turns()
        return self.member.status(), taken

    def _take_turns_in_passing(self, member: "Membership | None" = None) -> None:
        """Take any turns that wait.

        A refused turn only warns, since it must not stop the step that the user asked for.
        """
        from owner_agent.transport import open_transport
        from owner_agent.turns import take_turns
        from pprl.schemes.interface import has_turns

        member = member or self.member
        if has_turns(member.manifest.encoding.profile):
            try:
                take_turns(open_transport(member), self.listener)
            except PprlError as error:
                self.listener.warn(f"Your turns in {member.manifest.name} are not all taken. " + str(error))

    def _tell_unreached(self, tell: Callable[[str], None]) -> list[str]:
        from owner_agent.governance.opting_out import describe_unreached, unreached_projects

        projects = unreached_projects(self.party)
        if projects:
            tell(describe_unreached(projects))
        return projects

    def _announce(self, opt_out: _File, *, confirmed: bool) -> "OptOutChoice":
        from owner_agent.reading.intake import OptOutChoice
        from owner_agent.reading.opt_outs import OptOuts
        from pprl.client.party import Party

        kept = OptOuts(self.folder, lambda: self.party.identity) if Party.exists(self.folder) else None
        return OptOutChoice.announced(kept, None if opt_out is None else Path(opt_out), confirmed=confirmed)

    def _take_in(
        self,
        records: Any,
        settings: _Settings,
        member: "Membership | None",
        choice: "OptOutChoice",
        schema: "Schema | None" = None,
    ) -> "Intake":
        """Read the records under the given settings, and for the rest under those of the last submission."""
        from owner_agent.reading.intake import take_in
        from owner_agent.reading.saved_mapping import saved_mapping_for

        with self.listener.progress.stage("read"):
            table, mapping = self._read(records, settings)
            saved = saved_mapping_for(table, member.folder if member else None)
            return take_in(table, mapping.over(saved), member, choice, schema)

    def _take_in_feed(
        self, records: Any, settings: _Settings, choice: "OptOutChoice", *, changes: bool, remove: _File | Sequence[str]
    ) -> "Intake":
        """Make the whole extract from the records, which may be only its changes, and from the IDs to remove."""
        from owner_agent.reading.feed import Feed
        from owner_agent.reading.intake import take_in

        if records is None and remove is None:
            raise InputError("Give the records to submit, or the IDs to remove.")
        feed = Feed(self.member, self.listener.warn, changes or records is None, _path(remove) or remove)
        with self.listener.progress.stage("read"):
            table, given = self._read_changes(records, settings) if feed.are_changes else self._read(records, settings)
            return take_in(*feed.whole_extract(table, given), self.member, choice)

    def _read(self, records: Any, settings: _Settings) -> "tuple[Table, ColumnMapping]":
        from pprl.records.frames import read_records

        if isinstance(settings, Reading):
            return settings.tables([records])[0]
        return read_records(records, settings, self.listener.warn)

    def _read_changes(self, records: Any, settings: _Settings) -> "tuple[Table | None, ColumnMapping]":
        """Read a file of changes. The table is None if it has no rows, since a day may have no changed records."""
        from pprl.records.mapping.config import ColumnMapping

        if records is not None:
            try:
                return self._read(records, settings)
            except NoRowsError as error:
                self.listener.warn(f"{error} No record is added or changed.")
        return None, ColumnMapping()


def _path(given: object) -> Path | None:
    return Path(given) if isinstance(given, str | Path) else None

"""Check an extract, encode it under the shared secret, and send the unit what it does not hold yet."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from owner_agent.reading.check import DataCheck, check_extract
from owner_agent.reading.intake import Intake
from owner_agent.reading.saved_mapping import save_mapping
from owner_agent.submitting.held import Held
from owner_agent.submitting.removals import Removals
from owner_agent.submitting.rows import Submission, prepare_submission
from owner_agent.submitting.sending import Sent, send_submission
from owner_agent.transport import open_transport
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.core.progress import Progress
from pprl.core.wording import Control, Message
from pprl.records.extract import Extract
from pprl.schemes.owner.keys import Keys


@dataclass(frozen=True)
class Submitted:
    sent: Sent
    messages: list[str]


def check_and_submit(
    member: Membership,
    intake: Intake,
    progress: Progress,
    report: Callable[[str], None],
    *,
    despite_check: bool,
    confirm_removals: bool,
    parcel: Path | None,
    pad_to: int | None,
) -> Submitted:
    """All steps in one go. `report` hears of unusable cells."""
    held = Held.of(open_transport(member, parcel))
    member = held.transport.member
    with progress.stage("check"):
        extract = intake.extract(member.manifest.encoding, report)
        check = check_extract(extract, duplicates_declared=member.terms.duplicates, measure_keys=False)
        enforce_check(check, despite_check=despite_check)
        count_removals(held, extract, intake).enforce(confirmed=confirm_removals)
    submission = prepare_submission(held, extract, pad_to, progress)
    sent = send_and_save_settings(held, submission, intake, progress)

    messages = [*intake.opt_out_notes(), *submission.draft.notes]
    if suspicious := ", ".join(field.name for field in check.fields if field.frequent):
        check_step = Message("`pprl-owner check`", "The data check")
        messages.append(f"Some values of {suspicious} are suspiciously frequent. " + check_step + " shows them.")
    columns = dict.fromkeys(str(origin) for origin in extract.mapping.origins.values() if origin.headers)
    messages.append(f"{sent.describe()} They were made from: {', '.join(columns)}.")
    return Submitted(sent, messages)


def enforce_check(check: DataCheck, *, despite_check: bool) -> None:
    """Refuse an extract that would spoil the linkage."""
    if check.empty == check.records:
        raise InputError(f"{check.name}: no record has a usable field, so nothing was sent.")
    if check.stops and not despite_check:
        remedy = Message("--despite-check would send it", "you can go on despite the check", Control.DESPITE_CHECK)
        subject = "Nothing was sent (" + remedy + f"), because in {check.name}"
        raise InputError.listing(subject, check.stops)


def count_removals(held: Held, extract: Extract, intake: Intake) -> Removals:
    member = held.transport.member
    owner_keys = Keys(member.identity.handle_key, member.fingerprint)
    return Removals.of(held, extract.persons().ids, intake.opt_outs, owner_keys)


def send_and_save_settings(held: Held, submission: Submission, intake: Intake, progress: Progress) -> Sent:
    member = held.transport.member
    intake.check_list_is_current(member)
    with progress.stage("upload") as advance:
        sent = send_submission(held, submission, advance)
    save_mapping(member.folder, intake.mapping)
    return sent

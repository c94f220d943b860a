"""Send a checked extract, and say what was sent."""

from dataclasses import dataclass

from owner_agent import ledger
from owner_agent.reading.checked import Checked
from owner_agent.reading.extract_copy import ExtractCopy
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.reading.saved_mapping import save_mapping
from owner_agent.submitting.changes import Changes
from owner_agent.submitting.held import Held
from owner_agent.submitting.opted_out_names import remember_left_out
from owner_agent.submitting.rows import Submission
from owner_agent.submitting.sending import Sent, send_submission
from pprl.core.errors import InputError
from pprl.core.files import write_file
from pprl.core.handles import ABSENT, find_handles
from pprl.core.progress import Progress
from pprl.core.wording import Control, Message

_ASKED_FILE = "opt-out.asked"
"""The digest of the unknown submission on account of which the owner was asked for its opt-out list."""


@dataclass(frozen=True)
class Submitted:
    sent: Sent
    changes: Changes
    messages: list[str]


def send_checked(
    held: Held, checked: Checked, submission: Submission, progress: Progress, *, names_list: bool = False
) -> Submitted:
    """Send the submission, and save the column mapping for the next one.

    `names_list` says that the owner has given or confirmed its opt-out list in this very step.
    """
    member = held.transport.member
    OptOuts.of(member).check_not_grown(checked.intake.opt_outs)
    if not names_list:
        _doubt_list_of_outdated_folder(held, submission)
    changes = Changes.of(held, submission)
    copy = ExtractCopy.of(checked.intake.table, checked.intake.mapping, checked.extract)
    remember_left_out(member, checked)
    with progress.stage("upload") as advance:
        sent = send_submission(held, submission, advance, copy)
    save_mapping(member.folder, checked.intake.mapping)

    messages = [*checked.intake.opt_out_notes(), *submission.draft.notes, changes.describe()]
    if suspicious := ", ".join(field.name for field in checked.check.fields if field.frequent):
        check_step = Message("`pprl-owner check`", "The data check")
        messages.append(f"Some values of {suspicious} are suspiciously frequent. " + check_step + " shows them.")
    columns = dict.fromkeys(str(origin) for origin in checked.extract.mapping.origins.values() if origin.headers)
    messages.append(f"{sent.describe()} They were made from: {', '.join(columns)}.")
    return Submitted(sent, changes, messages)


def _doubt_list_of_outdated_folder(held: Held, submission: Submission) -> None:
    """Ask once for the opt-out list before a folder from a backup adds anyone, since they may have opted out since."""
    member = held.transport.member
    digest = held.transport.status.submission
    if not (digest and held.transport.is_live) or ledger.has_issued(member, digest) or held.ledger is not None:
        return
    asked = member.folder / _ASKED_FILE
    adds_nobody = (find_handles(held.marks.handles, submission.listing["handle"]) != ABSENT).all()
    if adds_nobody or (asked.exists() and asked.read_bytes() == digest):
        return
    OptOuts.of(member).announce()
    write_file(asked, digest)
    remedy = Message(
        "Give the whole list with --opt-out FILE, or add --confirm-opt-out if the stored one is complete.",
        "Give the whole list, or go on with the stored one, on the page of the opt-out list.",
        Control.OPT_OUT,
    )
    raise InputError(
        "Nothing was sent. The unit holds a later submission than this folder knows of, so the folder's opt-out list "
        "may be out of date. " + remedy
    )

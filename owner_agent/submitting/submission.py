"""Send a checked extract, and say what was sent."""

from dataclasses import dataclass

from owner_agent.reading.checked import Checked
from owner_agent.reading.extract_copy import ExtractCopy
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.reading.saved_mapping import save_mapping
from owner_agent.submitting.changes import Changes
from owner_agent.submitting.held import Held
from owner_agent.submitting.opted_out_names import remember_left_out
from owner_agent.submitting.rows import Submission
from owner_agent.submitting.sending import Sent, send_submission
from pprl.core.progress import Progress
from pprl.core.wording import Message


@dataclass(frozen=True)
class Submitted:
    sent: Sent
    changes: Changes
    messages: list[str]


def send_checked(held: Held, checked: Checked, submission: Submission, progress: Progress) -> Submitted:
    """Send the submission, and save the column mapping for the next one."""
    member = held.transport.member
    OptOuts.of(member).check_not_grown(checked.intake.opt_outs)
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

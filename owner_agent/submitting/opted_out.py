"""Take people who have opted out since the last submission out of the unit, with no need for that extract."""

from owner_agent import ledger
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.submitting.held import Held
from owner_agent.submitting.rows import prepare_submission
from owner_agent.submitting.sending import send_submission
from owner_agent.transport import Transport, open_transport
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.core.progress import Progress
from pprl.records.extract import CleanRecords


def withdraw_opted_out(transport: Transport, progress: Progress) -> tuple[Transport, list[str]]:
    """A transport that knows the unit's state afterwards, and what to tell the owner.

    A parcel holds only one step, so by parcel this does nothing, and the release is refused instead.
    """
    member = transport.member
    opted_out = OptOuts.of(member).ids()
    if opted_out.is_empty() or not (transport.is_live and transport.status.submission):
        return transport, []
    submitted = ledger.load(member, transport.status.submission).drop_nulls("id")
    leaves = is_among(submitted["id"], opted_out)
    if not leaves.any():
        return transport, []
    if leaves.all():
        raise InputError("Everyone whom you submitted has opted out. Ask the unit's operator to close the project.")

    held = Held.of(transport)
    schema = member.manifest.encoding
    rows = submitted.filter(~leaves)
    fields = {entry.name: DictionaryColumn.of(rows[ledger.field_column(entry.name)]) for entry in schema.fields_read}
    validation = fields.pop(schema.validation_field) if schema.validation_field else None
    remaining = CleanRecords(
        name="The last submission",
        schema=schema,
        ids=rows["id"],
        fields=fields,
        validation=validation,
        ids_may_repeat=True,
    )
    submission = prepare_submission(held, remaining, None, progress)
    with progress.stage("withdraw") as advance:
        send_submission(held, submission, advance)
    count = submitted["id"].filter(leaves).n_unique()
    return open_transport(member), [f"Withdrew {count:,} record(s) of people who opted out, so the unit links again."]


def count_opted_out(transport: Transport) -> int:
    """How many IDs `withdraw_opted_out` would withdraw."""
    opted_out = OptOuts.of(transport.member).ids()
    if opted_out.is_empty() or not transport.status.submission:
        return 0
    ids = ledger.load(transport.member, transport.status.submission, ["id"])["id"].drop_nulls()
    return ids.filter(is_among(ids, opted_out)).n_unique()

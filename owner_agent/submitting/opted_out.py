"""Take people who have opted out since the last submission out of the unit, with no need for that extract."""

from owner_agent import ledger
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.submitting.held import Held
from owner_agent.submitting.rows import prepare_submission
from owner_agent.submitting.sending import send_submission
from owner_agent.transport import Transport
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.core.progress import Progress
from pprl.core.wording import counted
from pprl.records.extract import CleanRecords


def withdraw_opted_out(transport: Transport, progress: Progress) -> int:
    """Submit the last extract again without them, and return how many IDs went. The other people's payload stays."""
    member = transport.member
    opted_out = OptOuts.of(member).ids()
    status = transport.status
    if opted_out.is_empty() or not (status.submission if transport.is_live else ledger.has_submitted(member)):
        return 0
    # A restored unit may hold an older submission, and an owner without a network path cannot tell which it holds.
    is_in_doubt = not transport.is_live or member.identity.name in status.yet_to_confirm
    digest = ledger.latest_digest(member) if is_in_doubt else status.submission
    submitted = ledger.load(member, digest).drop_nulls("id")
    leaves = is_among(submitted["id"], opted_out)
    if transport.is_live and digest == status.submission and not leaves.any():
        return 0
    if leaves.all():
        raise InputError("Everyone whom you submitted has opted out, so withdraw from the project.")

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
        send_submission(held, submission, advance, needs_no_release=digest == status.submission)
    return submitted["id"].filter(leaves).n_unique()


def describe_withdrawn(count: int) -> str:
    return f"Took out {counted(count, 'opted_out')} record(s) of people who opted out, so the unit links again."


def count_opted_out(transport: Transport) -> int:
    """How many IDs `withdraw_opted_out` would withdraw."""
    opted_out = OptOuts.of(transport.member).ids()
    if opted_out.is_empty() or not transport.status.submission:
        return 0
    ids = ledger.load(transport.member, transport.status.submission, ["id"])["id"].drop_nulls()
    return ids.filter(is_among(ids, opted_out)).n_unique()

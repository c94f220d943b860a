"""The last step of reading: clean the values of the rows that remain, and check them."""

from dataclasses import dataclass

from owner_agent.reading.check import DataCheck, check_extract
from owner_agent.reading.intake import Intake
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.core.progress import Listener
from pprl.core.wording import Control, Message
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.owner.load import load_extracts


@dataclass(frozen=True, repr=False)
class Checked:
    intake: Intake
    extract: Extract
    check: DataCheck

    def enforce(self, *, despite_check: bool) -> None:
        """Refuse an extract that would spoil the linkage."""
        check = self.check
        if check.empty == check.records:
            raise InputError(f"{check.name}: no record has a usable field, so nothing was sent.")
        if check.stops and not despite_check:
            remedy = Message("--despite-check would send it", "you can go on despite the check", Control.DESPITE_CHECK)
            subject = "Nothing was sent (" + remedy + f"), because in {check.name}"
            raise InputError.listing(subject, check.stops)


def clean_and_check(
    intake: Intake,
    member: Membership | None,
    listener: Listener,
    schema: Schema | None = None,
    *,
    measure_keys: bool = True,
) -> Checked:
    """Clean and check the records.

    `schema` replaces the project's, and with neither one is proposed. The listener is warned of unusable cells.
    """
    if schema is None and member:
        schema = member.manifest.encoding
    with listener.progress.stage("cleaning the values"):
        (extract,) = load_extracts([(intake.table, intake.mapping)], schema, None, listener.warn)
    may_repeat = member is None or member.terms.duplicates  # outside a project, nothing forbids duplicates
    with listener.progress.stage("checking"):
        check = check_extract(extract, duplicates_declared=may_repeat, measure_keys=measure_keys)
    return Checked(intake, extract, check)

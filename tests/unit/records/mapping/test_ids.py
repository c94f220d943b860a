"""Which column is the local ID, and which identifiers are compared."""

import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.records.mapping.resolve import find_id_column
from tests.unit.records.samples import PEOPLE
from tests.unit.records.test_registers import load, table_of

ROW = pl.int_range(pl.len())


def test_gaps_in_the_ids_are_refused_with_the_offer_of_row_numbers():
    gappy = PEOPLE.with_columns(MRN=pl.when(ROW % 5 > 0).then("id")).drop("id")
    with pytest.raises(InputError, match=r"'MRN' is empty in rows .*--id-column row-number"):
        load(gappy)
    extract = load(gappy, id_column="row-number")
    assert extract.ids.to_list() == [str(place) for place in range(1, 301)]
    assert extract.schema.id_column is None


def test_an_owner_cannot_use_row_numbers():
    with pytest.raises(InputError, match="only in a trial"):
        find_id_column(table_of(PEOPLE), ColumnMapping(id_column="row-number"))


@pytest.mark.parametrize(("header", "values"), [("Ward ID", 2), ("batch_id", 12), ("ID", 3), ("clinic_id", 100)])
def test_a_column_with_few_values_is_neither_taken_nor_suggested_as_the_id(header, values):
    groups = (ROW % values).alias(header)
    with pytest.raises(InputError, match=r"found no ID column.*row-number") as refusal:
        load(PEOPLE.drop("id").with_columns(groups), repeated_ids=True)
    assert f"'{header}'" not in str(refusal.value)
    assert load(PEOPLE.rename({"id": "study_id"}).with_columns(groups)).mapping.id_column == "study_id"


def test_each_numbering_that_two_files_have_is_a_field():
    numbers = [(ROW * 7919 + start).cast(pl.String) for start in (400_000_000, 500_000_000, 600_000_000)]
    a = PEOPLE.with_columns(ssn=numbers[0], medicaid_id=numbers[1], nhs_no=numbers[2])
    b = PEOPLE.with_columns(MEDICAID_NBR=numbers[1], SOC_SEC_NO=numbers[0], passport_no=numbers[2])
    schema = propose_schema([(table_of(frame), ColumnMapping()) for frame in (a, b)])
    assert [entry.name for entry in schema.fields if entry.kind == "identifier"] == ["medicaid_number", "ssn"]
    assert load(a, schema).frame().equals(load(b, schema).frame())
    only_ssn = load(a.drop("medicaid_id"), schema).frame()
    assert (only_ssn["ssn"].count(), only_ssn["medicaid_number"].count()) == (300, 0)

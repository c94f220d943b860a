"""Headers are known by their words, and those of other people, places and events are not taken for the person's."""

import pytest

from pprl.records.headers import Heading, meaning, read_heading

OWN = {
    "given_name": [
        "PAT_FIRST_NM",
        "PATFIRSTNM",
        "Legal first name",
        "NAME_FRST",
        "Prénoms",
        "MBR_FST_NM",
        "strFirstName",
        "Имя",
    ],
    "surname": [
        "PAT_LAST_NM",
        "Patient's surname",
        "Current Surname",
        "Nom",
        "surname_1",
        "BENE_LAST_NAME",
        "Nom du patient",
        "FAM_NAME",
    ],
    "middle_name": ["PAT_MID_NM", "forename_2"],
    "date_of_birth": [
        "BIRTH_DTE",
        "Date naissance",
        "DT_OF_BRTH",
        "patBirthDt",
        "Fecha nacimiento",
        "DOB DD/MM/YYYY",
        "dob_yyyymmdd",
        "BRTHDTC",
        "DOB_DT",
        "DateNaiss",
    ],
    "sex": ["SEX_CD", "Gender code", "Sex at birth", "Sex assigned at birth", "PT_SX", "M/F"],
    "street": ["ADDR_LN_1", "Current Address", "Home street address 1", "ADD_LINE_1", "Straße und Hausnummer"],
    "postcode": [
        "Current Zip Code",
        "ZIP_CD",
        "address_postal_code",
        "Postcode of residence",
        "Zip/Postal Code",
        "PSTL_CD",
        "Postnr",
    ],
    "city": ["CITY_NM", "address_city", "Home town", "Town or City"],
    "phone": ["HOME_PH_NBR", "Contact phone number"],
    "email": ["EMAIL_ADDR", "Primary e-mail"],
    "identifier": ["medicare_no", "ssn_last4", "SSN_NBR", "Last 4 SSN", "NHS Num"],
    "suffix": ["suffix", "NAME_SFX", "Jr/Sr", "suff_name"],
    "birth_order": ["birth_order", "Twin order"],
}
NOT_OWN = [
    "mother_surname",
    "MOTHERSURNAME",
    "gp_postcode",
    "admit_date",
    "birth_weight",
    "place_of_birth",
    "birth_city",
    "last_visit",
    "drug_name",
    "hospital_name",
    "emergency_contact_phone",
    "father_dob",
    "previous_surname",
    "address_3",
    "first_seen",
    "family_history",
    "date_of_death",
    "last_number",
    "home_name",
    "white_cell",
    "m_dob",
    "work_address",
    "MI",
    "CPR",
]


@pytest.mark.parametrize("kind", OWN)
def test_headers_are_known_by_their_words(kind):
    assert {header: meaning(header) for header in OWN[kind]} == dict.fromkeys(OWN[kind], kind)


def test_what_is_not_the_persons_own_has_no_meaning():
    assert [header for header in NOT_OWN if meaning(header)] == []


@pytest.mark.parametrize(
    ("header", "heading"),
    [
        ("PREV_LAST_NM", Heading("surname", further="previous")),
        ("Maiden name", Heading("surname", further="maiden")),
        ("email2", Heading("email", further="2")),
        ("EMAIL_ADDRESS_2", Heading("email", further="2")),
        ("former_zip", Heading("postcode", further="previous")),
        ("Mother's maiden name", Heading("surname", ("mother",), "maiden")),
        ("mother_name", Heading("full_name", ("mother",))),
    ],
)
def test_further_values_and_other_people_are_told_apart(header, heading):
    assert read_heading(header) == heading

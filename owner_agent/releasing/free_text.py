"""Find what identifies a person inside the text of a payload column.

Each distinct text is searched once, and `code` is its number. People are counted by their IDs, never by their rows.
The limits in this module were set by trial.
"""

from collections.abc import Collection, Mapping

import polars as pl

from owner_agent.ledger import field_column
from owner_agent.releasing.payload import PayloadRows
from pprl.core.columns import DictionaryColumn
from pprl.core.options import DateOrder
from pprl.evaluation.roster import names_among, one_spelling, plain_letters, words_in
from pprl.records.cleaning.cleaning import Conventions, clean
from pprl.records.cleaning.dates import MONTHS
from pprl.records.cleaning.lookups import cleaning_tables
from pprl.records.cleaning.tables import CleaningTables
from pprl.records.table import row_numbers
from pprl.schema.schema import NAMES, Kind, Schema

_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE_IN_WORDS = rf"{_DAY}[ -](?:of )?{_MONTH}[ ,-]+\d{{2,4}}|{_MONTH} {_DAY},? \d{{4}}"
_DATE = rf"(?i)\b(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{8}}|{_DATE_IN_WORDS})"
_WORD_OR_LONG_NUMBER = r"\pL\pL|\pL\d{3}|(?:\d[-/ ]?){6}|\d[-/.]\d\d?[-/.]\d"
_ID_LABEL = r" (?:id|mrn|urn|patient|pt|record|chart|case|ref|no|nr|number)"

# A text that so many others share, such as `Parkinson disease`, is not about the one person who has that name.
_CATEGORY_MIN_OTHERS = 9
_MENTION_MIN_BYTES = 3  # shorter names and IDs are too often ordinary words, abbreviations or amounts
_DISTINCTIVE_BYTES = 6  # a number or street name of this length is not in a text by chance
_SHUFFLES = 100  # so about one column of numbers in a hundred, at most, is wrongly said to hold short IDs
# A text, or a whole column, is a roster if it has this many names and they make up half of its words.
_ROSTER_TEXT_MIN_NAMES = 3
_ROSTER_COLUMN_MIN_NAMES = 5

_CONTACTS = {Kind.PHONE: "phone number", Kind.EMAIL: "email address", Kind.IDENTIFIER: "identifying number"}


def identities_in_text(column: pl.Series, rows: PayloadRows, schema: Schema) -> list[str]:
    """A finding for each kind of identity in the column, in words that complete "the column ..."."""
    worth_searching = column.str.contains(_WORD_OR_LONG_NUMBER)
    if not worth_searching.any():
        return []
    texts = DictionaryColumn.of(column.set(~worth_searching, None))
    described = pl.DataFrame({"code": texts.codes, "id": rows.people["id"], "number": rows.numbers})
    described = described.filter(worth_searching)
    subjects = described.select("code", "id").unique(maintain_order=True)

    findings = []
    for what, found in _find_identities(texts.values, subjects, rows, schema).items():
        numbers = described.join(found, on=["code", "id"], how="semi")["number"].sort()
        if len(numbers):
            findings.append(f"holds {what} in {row_numbers(numbers, 'identities', column.name, what)}")
    known_names = one_spelling(_known_names(rows, schema, NAMES)["value"].unique())
    return findings + _rosters(texts, rows, known_names)


def _find_identities(
    texts: pl.Series, subjects: pl.DataFrame, rows: PayloadRows, schema: Schema
) -> dict[str, pl.DataFrame]:
    """The subjects that show each kind of identity. A subject is a text's `code` with the `id` of its row."""
    tables = cleaning_tables(schema.lookups)
    plain = plain_letters(texts)
    words = _name_words(plain, tables)
    tokens = _tokens(plain)

    def values(*kinds: Kind) -> pl.DataFrame:
        return _values(rows.submitted, schema, kinds)

    names = _at_least(values(*NAMES), _MENTION_MIN_BYTES)
    names = names.with_columns(one_spelling(names["value"]))
    full_names = _full_names(*(_known_names(rows, schema, [kind]) for kind in (Kind.GIVEN_NAME, Kind.SURNAME)))
    full_name_mentions = _full_name_mentions(words, tables).join(full_names, on="value", how="semi")
    streets = _containing(subjects, _street_phrases(values(Kind.STREET)), _tokens(plain, tables.street_words))
    postcodes = _codes_in_text(subjects, values(Kind.POSTCODE), tokens)
    personal = {
        "name": _mentioning(subjects, names, _name_mentions(words)),
        "birth date": _mentioning(subjects, values(Kind.DATE_OF_BIRTH), _date_mentions(texts)),
        "local ID": _codes_in_text(subjects, subjects.select("id", value="id").unique(), tokens),
        "address": pl.concat([streets, postcodes]),
    }
    unspaced = plain.str.replace_all(r"[^a-z0-9]+", "")
    for kind, noun in _CONTACTS.items():
        if not (contacts := values(kind)).is_empty():
            personal[noun] = _containing(subjects, _at_least(contacts, _DISTINCTIVE_BYTES), unspaced)
    personal = {noun: _without_categories(found, subjects) for noun, found in personal.items()}

    # A full name is a finding however many people share the text, and however short its parts.
    personal["name"] = pl.concat([personal["name"], _mentioning(subjects, full_names, full_name_mentions)])
    named_others = subjects.join(full_name_mentions, on="code").join(full_names, on=["id", "value"], how="anti")
    identities = {f"the person's own {noun}": found for noun, found in personal.items()}
    return identities | {"the full name of another of your people": named_others}


def _values(submitted: pl.DataFrame, schema: Schema, kinds: Collection[Kind]) -> pl.DataFrame:
    """Each `id` with each clean `value` that was submitted for it in fields of these kinds."""
    columns = [field_column(field.name) for field in schema.fields_read if field.kind in kinds]
    nothing = pl.DataFrame(schema={"id": pl.String, "value": pl.String})
    return pl.concat([nothing, *(submitted.select("id", value=column) for column in columns)]).drop_nulls()


def _known_names(rows: PayloadRows, schema: Schema, kinds: Collection[Kind]) -> pl.DataFrame:
    """Each `id` with each name of these kinds, also for the people who opted out."""
    names = _values(rows.submitted, schema, kinds)
    if rows.opted_out_names is None:
        return names
    of_kinds = rows.opted_out_names.filter(pl.col("kind").is_in([kind.value for kind in kinds]))
    return pl.concat([names, of_kinds.select("id", "value")])


def _at_least(values: pl.DataFrame, length: int) -> pl.DataFrame:
    return values.filter(pl.col("value").str.len_bytes() >= length)


def _mentioning(subjects: pl.DataFrame, values: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """The subjects for whom one of the person's values is among the text's mentions."""
    return subjects.join(values, on="id").join(mentions, on=["code", "value"], how="semi").select("code", "id")


def _holds(texts: pl.Series, parts: pl.Series) -> pl.Series:
    """Whether each text holds the part that stands beside it."""
    return pl.select(pl.lit(texts).str.contains(pl.lit(parts), literal=True)).to_series()


def _containing(subjects: pl.DataFrame, values: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    """The subjects for whom one of the person's values is a part of the text."""
    pairs = subjects.join(values, on="id")
    return pairs.filter(_holds(texts.gather(pairs["code"]), pairs["value"])).select("code", "id")


def _without_categories(found: pl.DataFrame, subjects: pl.DataFrame) -> pl.DataFrame:
    if found.is_empty():
        return found
    others = subjects.join(found, on=["code", "id"], how="anti").group_by("code").len()
    return found.join(others.filter(pl.col("len") >= _CATEGORY_MIN_OTHERS), on="code", how="anti")


def _name_words(plain: pl.Series, tables: CleaningTables) -> pl.DataFrame:
    """Each text's words in order, as `value` and as the `formal` name that a nickname stands for.

    A text with a compound such as `van der Berg` or `Smith-Jones` comes again, with that as one word.
    """
    joined = plain.str.replace_all(rf"-|\b({'|'.join(tables.particles)}) ", "$1")
    forms = pl.concat(form.to_frame("value").with_row_index("code") for form in (plain, joined))
    forms = forms.unique().with_row_index("form")
    words = forms.with_columns(pl.col("value").str.extract_all("[a-z]+")).explode("value").drop_nulls()
    formal = words["value"].replace(tables.nicknames)
    return words.with_columns(value=one_spelling(words["value"]), formal=one_spelling(formal))


def _following(column: str, distance: int) -> pl.Expr:
    """That column of the word so many places later in the same text."""
    return pl.when(pl.col("form").shift(-distance) == pl.col("form")).then(pl.col(column).shift(-distance))


def _name_mentions(words: pl.DataFrame) -> pl.DataFrame:
    """The names that each text's words could stand for. Cleaning closes the space in a surname of two words."""
    readings = [pl.col("value"), pl.col("formal"), pl.col("value") + _following("value", 1)]
    return pl.concat(words.select("code", value=reading) for reading in readings)


def _full_names(given_names: pl.DataFrame, surnames: pl.DataFrame) -> pl.DataFrame:
    names = given_names.unique().join(surnames.unique(), on="id", suffix=" of surname")
    return names.select("id", value=one_spelling(names["value"] + " " + names["value of surname"]))


def _full_name_mentions(words: pl.DataFrame, tables: CleaningTables) -> pl.DataFrame:
    """Words that could be a given name and a surname: in either order, or around a middle name or an initial."""
    second = _following("value", 1)
    third = _following("value", 2)
    is_middle_name = (second.str.len_bytes() == 1) | second.is_in(tables.given_names)
    readings = [
        pl.col("formal") + " " + second,
        pl.col("formal") + " " + second + third,
        pl.col("formal") + " " + pl.when(is_middle_name).then(third),
        _following("formal", 1) + " " + pl.col("value"),
    ]
    return pl.concat(words.select("code", value=reading).drop_nulls() for reading in readings)


def _tokens(plain: pl.Series, short_forms: Mapping[str, str] | None = None) -> pl.Series:
    """The runs of letters and of digits, with a space on either side of each and without leading zeros."""
    tokens = plain.str.extract_all("[a-z]+|[1-9][0-9]*|0\\b")
    if short_forms:
        tokens = tokens.list.eval(pl.element().replace(short_forms))
    return one_spelling(" " + tokens.list.join(" ") + " ")


def _street_phrases(streets: pl.DataFrame) -> pl.DataFrame:
    """What gives a street away: its name, as in `high st`, or the number with the first word, as in `14 high`."""
    tokens = _tokens(streets["value"])
    names = streets.with_columns(value=tokens.str.extract(r"( (?:[a-z]+ ){2,}| [a-z]{8,} )"))
    starts = streets.with_columns(value=tokens.str.extract(r"^( \d+ (?:[a-z] )?[a-z]{3,} )"))
    return _at_least(pl.concat([names, starts]), _DISTINCTIVE_BYTES)


def _codes_in_text(subjects: pl.DataFrame, codes: pl.DataFrame, tokens: pl.Series) -> pl.DataFrame:
    """The subjects whose text holds the person's ID or postcode. A short one may equal a dose or a diagnosis."""
    codes = codes.with_columns(phrase=_tokens(plain_letters(codes["value"])))
    pairs = subjects.join(codes.filter(pl.col("phrase").str.contains(r"\w")), on="id", maintain_order="left")
    texts = tokens.gather(pairs["code"])
    holds = _holds(texts, pairs["phrase"])
    found = pairs.with_columns(text=texts).filter(holds)
    if found.is_empty():
        return found.select("code", "id")

    length = pl.col("phrase").str.count_matches(r"\w")
    is_labelled = (
        pl.col("text").str.replace_all(f"{_ID_LABEL} ", " # ").str.contains(" #" + pl.col("phrase"), literal=True)
    )
    is_certain = is_labelled | (length >= _DISTINCTIVE_BYTES)
    is_possible = pl.col("value").str.len_bytes() >= _MENTION_MIN_BYTES
    if _happens_by_chance(found.filter(is_possible).height, texts, pairs["phrase"]):
        return found.filter(is_certain).select("code", "id")
    return found.filter(is_certain | is_possible).select("code", "id")


def _happens_by_chance(hits: int, texts: pl.Series, phrases: pl.Series) -> bool:
    """Whether so many hits could be chance.

    This permutation test asks whether as many texts ever hold the phrase of someone else, drawn at random.
    """
    for seed in range(_SHUFFLES):
        strangers = phrases.shuffle(seed)
        if (_holds(texts, strangers) & (strangers != phrases)).sum() >= hits:
            return True
    return False


def _date_mentions(texts: pl.Series) -> pl.DataFrame:
    """Each text's dates, cleaned as birth dates under every order of day, month and year."""
    dates = texts.str.extract_all(_DATE).to_frame("value").with_row_index("code").explode("value").drop_nulls()
    if dates.is_empty():
        return dates
    distinct = DictionaryColumn.of(dates["value"])
    readings = (clean(distinct.values, Kind.DATE_OF_BIRTH, Conventions(date_order=order)) for order in DateOrder)
    return pl.concat(dates.with_columns(value=reading.gather(distinct.codes)) for reading in readings)


def _rosters(texts: DictionaryColumn, rows: PayloadRows, known_names: pl.Series) -> list[str]:
    """Findings on texts, and on the column as a whole, that consist mostly of anybody's names."""
    findings = []
    words = words_in(texts.values)
    names_in_text = names_among(words, known_names)
    is_roster = (names_in_text >= _ROSTER_TEXT_MIN_NAMES) & (2 * names_in_text >= words.list.len())
    numbers = rows.numbers.filter(is_roster.gather(texts.codes))
    if len(numbers):
        findings.append(f"reads like a list of names in {row_numbers(numbers, 'lists_of_names')}")

    vocabulary = words.explode().drop_nulls().unique()
    names_in_column = vocabulary.is_in(known_names.implode()).sum()
    if names_in_column >= max(_ROSTER_COLUMN_MIN_NAMES, len(vocabulary) / 2):
        rank = names_in_column / len(vocabulary)
        findings.append(f"has a RosterFinder rank of {rank:.2f}: most of its words are names")
    return findings

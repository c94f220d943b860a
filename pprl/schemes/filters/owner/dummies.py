"""Dummy records among whole filters. They are made up from the real values, and kept in the ledger."""

import numpy as np
import polars as pl

from pprl.core.errors import DamagedError
from pprl.core.wording import Control, Message
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.persons import Persons
from pprl.schema.schema import NAMES, Schema
from pprl.schemes.interface import DraftRequest
from pprl.schemes.owner.padding import DUMMY
from pprl.synthetic.perturb import made_up

_NUMBER = "\tnumber"


def make_dummies(request: DraftRequest, schema: Schema) -> pl.DataFrame:
    """The rows of the dummies that the padding takes: their clean values, and the column `DUMMY`.

    Earlier dummies stay as they were, since records that changed with every update would stand out.
    """
    padding = request.padding
    count = padding.count_dummies(request.name, len(request.persons))
    if not count:
        return pl.DataFrame(schema={DUMMY: pl.Int32})
    if padding.earlier is None and not padding.may_be_new:
        total = padding.total
        raise DamagedError(
            "The ledger with your dummies is missing or damaged, so nothing was sent. New dummies may differ, and the "
            "unit would then see which records they are. To accept that, "
            + Message(f"submit again with --pad-to {total}.", f"type {total} as the number to pad to.", Control.PAD_TO)
        )
    real = pl.DataFrame({name: column.expanded() for name, column in request.fields.items()})
    seed = int.from_bytes(request.owner_keys.derive(f"dummies {padding.total} {len(request.persons)}"))
    fresh = _fresh_dummies(real, request.persons, schema, count, np.random.default_rng(seed))
    if padding.earlier is None:
        return fresh
    kept = padding.earlier.select(fresh.columns).filter(pl.col(DUMMY) < count)
    if padding.has_opt_outs:
        stale = kept[DUMMY].filter(_borrows_from_nobody_present(kept, real, schema))
        kept = kept.filter(~pl.col(DUMMY).is_in(stale.implode()))
    added = fresh.filter(~pl.col(DUMMY).is_in(kept[DUMMY].implode()))
    return pl.concat([kept, added]).sort(DUMMY, maintain_order=True)


def _fresh_dummies(
    real: pl.DataFrame, persons: Persons, schema: Schema, count: int, rng: np.random.Generator
) -> pl.DataFrame:
    """New dummy records that do not stand out.

    Each has as many rows as some real person, and they differ in the same fields.
    """
    numbers = pl.Series(DUMMY, np.arange(count, dtype=np.int32))
    firsts = made_up(real, schema, count, rng)
    if len(persons) == real.height:
        return firsts.with_columns(numbers)
    person = pl.Series(DUMMY, persons.of_row)
    distinct = real.with_columns(person).unique(maintain_order=True)
    address = [field.name for field in schema.fields if field.kind in ADDRESS]

    def differs(name: str) -> pl.Expr:
        together = address if name in address else [name]
        parts = [pl.nth(real.columns.index(part)) for part in together]
        return pl.any_horizontal(part.ne_missing(part.first().over(DUMMY)) for part in parts).alias(name)

    changes = distinct.select(*map(differs, real.columns), DUMMY).filter(~distinct[DUMMY].is_first_distinct())
    models = pl.Series(DUMMY, rng.integers(len(persons), size=count, dtype=np.int32)).to_frame()
    models = models.with_columns(numbers.alias(_NUMBER))
    changes = models.join(changes, on=DUMMY, maintain_order="left_right")

    others = made_up(real, schema, changes.height, rng)
    unchanged = firsts[changes[_NUMBER]]
    further = pl.DataFrame([others[name].zip_with(changes[name], unchanged[name]) for name in real.columns])
    rows = pl.concat([firsts.with_columns(numbers), further.with_columns(changes[_NUMBER].alias(DUMMY))])
    return rows.sort(DUMMY, maintain_order=True)


def _borrows_from_nobody_present(dummies: pl.DataFrame, real: pl.DataFrame, schema: Schema) -> pl.Series:
    """Whether each dummy has a name or an address that no record has any more. It may be of someone who opted out."""
    address = [field.name for field in schema.fields if field.kind in ADDRESS]
    names = [[field.name] for field in schema.fields if field.kind in NAMES]
    is_stale = pl.repeat(False, dummies.height, eager=True)
    for columns in filter(None, [address, *names]):
        is_stale |= ~dummies[:, columns].hash_rows().is_in(real[:, columns].hash_rows().implode())
    return is_stale

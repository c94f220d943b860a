"""Most of the time of a command on a small file goes to a few pure functions, which cost as much for ten rows as for
a thousand. The suite's projects give them the same input again and again, so their answers are kept.

Only whole projects and pages get kept answers. The tests of these functions themselves call them directly.
"""

import hashlib
import io
import pickle
import sys
from contextlib import contextmanager
from copy import deepcopy
from functools import wraps
from types import SimpleNamespace

import polars as pl
from sqlalchemy import inspect

from linkage_unit.storage import database
from pprl.records.cleaning import cleaning
from pprl.records.io import delimited
from pprl.records.splitting import fields
from pprl.schemes.filters.unit.scoring import whitening
from pprl.schemes.match_keys.model import within_file
from pprl.schemes.match_keys.model.mixture import Structure
from pprl.schemes.match_keys.owner import cutting
from pprl.schemes.owner import compatibility

_PACKAGES = ("pprl", "owner_agent", "linkage_unit", "researcher")
_state = SimpleNamespace(users=0, is_allowed=True)


class _ArgumentPickler(pickle.Pickler):
    def __init__(self, stream):
        super().__init__(stream)
        self.fast = True  # so that equal arguments give equal bytes, whichever of their parts are shared

    def reducer_override(self, value):
        if isinstance(value, Structure):  # it follows from its fields and their levels
            return str, (repr([(scale.field, scale.words) for scale in value.scales]),)
        return NotImplemented


def _key_of(*arguments):
    stream = io.BytesIO()
    _ArgumentPickler(stream).dump(arguments)
    return hashlib.sha256(stream.getbuffer()).digest()


def _is_remembering():
    return _state.users and _state.is_allowed


def _remembered(function):
    answers = {}

    @wraps(function)
    def answer(*arguments, **options):
        if not _is_remembering():
            return function(*arguments, **options)
        key = _key_of(arguments, options)
        if key not in answers:
            answers[key] = function(*arguments, **options)
        return deepcopy(answers[key])  # the caller may change it

    return answer


def _remembered_by_cell(clean):
    """A cell is cleaned alike in any company, and most of the suite's files are parts of a few."""
    answers = {}

    @wraps(clean)
    def answer(typed, *arguments, **options):
        if not _is_remembering():
            return clean(typed, *arguments, **options)
        known = answers.setdefault(_key_of(arguments, options), {})
        cells = typed.to_list()
        if new := [cell for cell in dict.fromkeys(cells) if cell not in known]:
            known.update(zip(new, clean(pl.Series(new, dtype=pl.String), *arguments, **options), strict=True))
        return pl.Series(typed.name, [known[cell] for cell in cells], pl.String)

    return answer


def _remembered_tables(migrate):
    """Every new SQLite database gets the same tables, so only the first is taken through the migrations."""
    statements = []

    @wraps(migrate)
    def answer(connection):
        if connection.dialect.name != "sqlite" or inspect(connection).get_table_names() or not _state.is_allowed:
            migrate(connection)
        elif statements:
            for statement in statements:
                connection.exec_driver_sql(statement)
        else:
            migrate(connection)
            _begin, *dump, _commit = connection.connection.driver_connection.iterdump()
            statements.extend(dump)

    return answer


def _replace_everywhere(replacement):
    """Replace the wrapped function in every module that has imported it."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in _PACKAGES and vars(module).get(replacement.__name__) is replacement.__wrapped__:
            setattr(module, replacement.__name__, replacement)


_replace_everywhere(_remembered_by_cell(cleaning.clean))
_replace_everywhere(_remembered(cleaning.is_unusable))
_replace_everywhere(_remembered(fields.split_cells))
_replace_everywhere(_remembered(cutting.cut_piece))
_replace_everywhere(_remembered(delimited._layout_under))
_replace_everywhere(_remembered(within_file.learn_within_file))
_replace_everywhere(_remembered(whitening._principal_directions))
_replace_everywhere(_remembered_tables(database.migrate))
compatibility.Probes.tag = _remembered(compatibility.Probes.tag)


@contextmanager
def remembering():
    _state.users += 1
    try:
        yield
    finally:
        _state.users -= 1


@contextmanager
def never_remembering():
    """For a test that changes the product's code or its tables, after which no kept answer can be trusted."""
    _state.is_allowed = False
    try:
        yield
    finally:
        _state.is_allowed = True

"""A missing extra is named, with the way to install it."""

import sys

import pytest

from pprl.core.errors import InputError
from pprl.core.extras import naming_missing
from pprl.records.io.reading import read_table


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("a.xlsx", "python_calamine", "excel"), ("a.dta", "pyreadstat", "statistics"), ("a.sql", "sqlalchemy", "sql")],
)
def test_a_format_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"needs the {extra} extra"):
        read_table(tmp_path / name)


def test_a_failed_import_names_the_programs_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "grpc_health", None)
    with pytest.raises(InputError, match="needs the unit extra"), naming_missing("unit"):
        __import__("grpc_health")

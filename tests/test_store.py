import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from linkage_unit.models import Base
from linkage_unit.store import Store
from pprl.errors import InputError


def test_the_migrations_build_exactly_the_models(unit):
    with unit.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_store_from_a_later_release_is_refused(tmp_path):
    with Store.create(tmp_path).transaction() as session:
        session.execute(text("update alembic_version set version_num = 'later'"))
    with pytest.raises(InputError, match="Upgrade"):
        Store(tmp_path)

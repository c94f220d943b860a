import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from linkage_unit.storage.database import LATEST_REVISION
from linkage_unit.storage.models import Base
from linkage_unit.storage.store import Store
from pprl.core.errors import InputError
from tests.support.parties import free_port, run


def test_the_migrations_build_exactly_the_models(unit):
    with unit.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        assert MigrationContext.configure(connection).get_current_revision() == LATEST_REVISION


def test_a_store_from_a_later_release_is_refused(tmp_path):
    with Store.create(tmp_path).transaction() as session:
        session.execute(text("update alembic_version set version_num = 'later'"))
    with pytest.raises(InputError, match="Upgrade"):
        Store(tmp_path)


def test_an_unreachable_or_unknown_database_is_refused_without_showing_its_password(tmp_path):
    causes = {f"postgresql://u:hunter2@127.0.0.1:{free_port()}/x": "cannot use its database", "mysql://x": "URL"}
    for url, cause in causes.items():
        message = run("pprl-unit", "init", "--folder", tmp_path, "--database", url, status=2).err
        assert cause in message
        assert "hunter2" not in message
    assert not list(tmp_path.iterdir())

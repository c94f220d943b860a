import pytest

from tests.support.pages import serving_pages
from tests.support.parties import Project


@pytest.fixture(scope="module")
def joined(unit, tmp_path_factory):
    """A blind project for one module's tests. Its owner `b` never submits, so nothing is linked."""
    return Project(unit, tmp_path_factory.mktemp("joined"))


@pytest.fixture(scope="module")
def overview(joined):
    with serving_pages() as start:
        yield start("owner", joined.folder / "a").follow(joined.name)


@pytest.fixture
def read_file(overview):
    """Chooses an extract in a new tab, and returns the tab."""
    return lambda path: overview.another().follow("Choose a file").press("Read the file", file=path)

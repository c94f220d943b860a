from collections import defaultdict
from itertools import count
from unittest.mock import patch

from tests.support.idle_unit import idle_unit
from tests.support.parties import Project
from tests.support.seeded_secrets import drawing_for


def keys_of_a_new_project(folder, name):
    no_draws_yet = patch("tests.support.seeded_secrets._draws", defaultdict(count))
    with no_draws_yet, drawing_for(name), idle_unit(folder / "unit") as unit:
        project = Project(unit, folder)
        return project.fingerprint, project.keys()[0].secret, project.member("a").identity.handle_key


def test_a_projects_keys_follow_from_the_tests_name(tmp_path):
    """This fails once the product draws from a source that is not seeded, after which any test could fail by chance."""
    first = keys_of_a_new_project(tmp_path / "first", "one name")
    assert keys_of_a_new_project(tmp_path / "again", "one name") == first
    assert not set(keys_of_a_new_project(tmp_path / "other", "another name")) & set(first)

"""No page shows a command or a flag.

The `pages` fixture and the browser tests check each page that they reach. These read the source, so they also cover the
errors that no test provokes.
"""

import ast
import re
from pathlib import Path

import pytest

from tests.support.pages import COMMAND_OR_FLAG

ROOT = Path(__file__).parents[3]
PACKAGES = ("pprl", "owner_agent", "linkage_unit", "researcher")
COMMAND_CODE = {"cli", "commands", "demo", "pair"}
NEVER_ON_A_PAGE = {
    # Steps that only the commands have.
    "linkage_unit/projects/standing.py": {"`pprl"},
    "linkage_unit/unit.py": {"--replace"},
    "linkage_unit/storage/backup.py": {"--folder", "`pprl"},
    "owner_agent/releasing/release.py": {"--study"},
    "owner_agent/transport.py": {"`pprl"},
    "pprl/evaluation/labelled.py": {"--truth"},
    "pprl/schemes/match_keys/unit/join.py": {"--scheduler"},
    "pprl/schemes/filters/unit/linking.py": {"--scheduler"},
    "pprl/linkage/resources.py": {"--scheduler-tls"},
    "pprl/core/machine/dask_cluster.py": {"--scheduler-tls"},
    "pprl/records/io/query.py": {"--database"},
    "pprl/synthetic/registries.py": {"--rows"},
    "pprl/schemes/blind/trial/on_cluster.py": {"--scheduler"},
    # Parts of the terminal's wording of a Message.
    "pprl/records/conventions.py": {"--date-order"},
    "pprl/records/mapping/account.py": {"--role"},
    # The names of a folder and of a host.
    "linkage_unit/storage/scratch.py": {"pprl-unit"},
    "pprl/agreement/transfer/constants.py": {"pprl-unit"},
}


@pytest.fixture(scope="module")
def modules():
    """The nodes of each module outside the commands that has a flag or a Message, by its path."""
    paths = [path.relative_to(ROOT) for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    outside = [path for path in paths if COMMAND_CODE.isdisjoint(path.with_suffix("").parts)]
    sources = {path.as_posix(): (ROOT / path).read_text(encoding="utf-8") for path in outside}
    return {
        path: list(ast.walk(ast.parse(source)))
        for path, source in sources.items()
        if re.search(r"--[a-z]|pprl[- ]|Message", source)
    }


def is_message(node):
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Message"


def test_outside_the_commands_a_flag_stands_only_in_the_terminals_wording_of_a_message(modules):
    found = {}
    for path, nodes in modules.items():
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for_terminal = {part for node in filter(is_message, nodes) for part in ast.walk(node.args[0])}
        for node in set(nodes) - docstrings - for_terminal:
            text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
            if flags := set(COMMAND_OR_FLAG.findall(text)) - NEVER_ON_A_PAGE.get(path, set()):
                found[f"{path}:{node.lineno}"] = flags
    assert found == {}


def test_no_message_is_put_into_an_f_string_which_would_lose_its_wording_for_pages(modules):
    found = []
    for path, nodes in modules.items():
        assignments = [node for node in nodes if isinstance(node, ast.Assign)]
        names = {ast.unparse(node.targets[0]) for node in assignments if any(map(is_message, ast.walk(node.value)))}
        inserted = [node.value for node in nodes if isinstance(node, ast.FormattedValue)]
        found += [f"{path}:{node.lineno}" for node in inserted if is_message(node) or ast.unparse(node) in names]
    assert found == []


def test_no_template_has_a_flag():
    templates = [path for package in PACKAGES for path in (ROOT / package).rglob("*.html")]
    assert templates
    assert [path.name for path in templates if COMMAND_OR_FLAG.search(path.read_text(encoding="utf-8"))] == []

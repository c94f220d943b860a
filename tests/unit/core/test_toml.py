"""TOML past a limit gets one short message."""

import pytest

from pprl.core.errors import InputError
from pprl.core.toml import parse_toml
from pprl.schema.schema import Schema


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 5000,
        "a = " + "{b = " * 5000,
        "a = " + "9" * 5000,
        "a." * 20_000 + "b = 1",
        "[" + '"a".' * 9999 + "b]",
    ],
    ids=range(5),
)
def test_toml_past_a_limit_is_refused(text):
    with pytest.raises(InputError, match="nested too deeply"):
        parse_toml(text, "in")


def test_only_the_first_problems_are_shown(tmp_path):
    (tmp_path / "schema.toml").write_text("".join(f"setting{number} = 1\n" for number in range(500)))
    with pytest.raises(InputError, match=r"and 49\d more") as refusal:
        Schema.load_toml(tmp_path / "schema.toml")
    assert len(str(refusal.value).splitlines()) < 15


@pytest.mark.parametrize(
    ("text", "cause"), [("a =\u00a01", "no-break space"), ("a = \u201cb\u201d", "curly"), ("a = 1\rb = 2", "CR alone")]
)
def test_a_fault_that_an_editor_hides_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_toml(text, "in")

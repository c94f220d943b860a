from pprl.linkage.classification.calibration import Basis
from pprl.linkage.settings import Settings
from pprl.reports.run_setup import RunSetup
from pprl.reports.run_terms import BASES
from tests.support.parties import SCHEMA


def test_every_basis_of_an_estimate_has_plain_words():
    assert set(BASES) == set(Basis)


def test_only_options_other_than_the_defaults_are_named():
    assert RunSetup(SCHEMA, Settings()).options == []
    chosen = Settings(precision=0.999, use={"blocking": "canopy"})
    assert RunSetup(SCHEMA, chosen).options == ["a precision of at least 0.999", "blocking by canopy"]

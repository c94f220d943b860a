"""Under the blind profile too, markers are planted and sought wherever the protocol forbids them."""

import pytest

from owner_agent import ledger
from pprl.core.options import Profile
from pprl.schemes.blind.owner.seeds import EntryKeys
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.owner.keys import Keys
from tests.protocol.test_who_learns_what import (
    holds,
    marked_project,
    test_an_owner_cannot_tell_which_rows_matched,  # noqa: F401 (these run here on the blind project)
    test_each_marker_is_exactly_where_it_belongs,  # noqa: F401
    test_private_keys_stay_in_their_folders,  # noqa: F401
    test_the_secret_and_its_keys_are_stored_and_sent_nowhere,  # noqa: F401
)
from tests.support.parties import SCHEMA

BLIND = SCHEMA.under(Profile.BLIND)


@pytest.fixture(scope="module")
def seen(people, tmp_path_factory):
    return marked_project(people, tmp_path_factory.mktemp("blind-markers"), BLIND)


def test_the_keys_of_the_entries_are_stored_and_sent_nowhere(seen):
    member = seen.project.member("a")
    private = Keys(member.identity.handle_key, member.fingerprint)
    for key in vars(EntryKeys.of(BlindLayout.of(BLIND), seen.keys, private, epoch=0)).values():
        assert not any(holds(seen, party, key) for party in seen.by)


def test_handles_and_link_ids_reach_nobody_else(seen):
    member = seen.project.member("a")
    handles = ledger.handles_of(ledger.load(member, ledger.latest_digest(member)))[:20].tolist()
    assert all(holds(seen, "unit", handle) for handle in handles)
    assert not any(holds(seen, party, handle) for handle in handles for party in ("b", "researcher"))
    assert not any(holds(seen, "researcher", bytes.fromhex(link[1:])) for link in seen.links["link_id"][:20])

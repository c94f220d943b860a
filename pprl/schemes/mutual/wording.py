"""What the unit and the other owners learn under the mutual profile, in words."""

from pprl.core.options import Profile
from pprl.schemes.interface import Disclosure

_WITH_AN_OWNER = (
    "An owner who runs the unit, or is told what it sees, learns which of its own people are linked, and the counts of "
    "each near miss with an unnamed record. With a list of your people, it can often tell whose such a record is."
)
_LEAKS = (
    "A tag exists only once every owner has applied its turn key, which no other party has. So the unit cannot look "
    "a name up, even with the help of all the owners but you.",
    "For two records with a tag in common, it sees how many they share of each kind of match-key, which hints at "
    "whether the home differs. Each owner also sends such counts for its own people "
    "with each other, without handles.",
    _WITH_AN_OWNER,
    "An owner who cheats can submit people whom it does not hold, up to its limit of rows, and a unit that cheats can "
    "report wrong links. A large quantum computer would break the owners' turn keys.",
    "Each owner takes a turn on the others' rows. It learns how many they send and when, and could tell that a row is "
    "a correction of an earlier one, but not whose it is.",
)

DISCLOSURES = {
    Profile.MUTUAL: Disclosure(
        shows_whole_filters=False,
        safer_than=(Profile.BLIND, Profile.STANDARD, Profile.FIELDS),
        main_risk=_WITH_AN_OWNER,
        choice="no one party can make a tag; slower, and the owners take turns",
        in_brief="The unit sees only how many tags two records share, and a tag takes every owner's turn key.",
        unit_learns="counts of common tags, row counts, scores and clusters, and no filter, secret, turn key, ID, "
        "name or payload",
        leaks=lambda schema: _LEAKS,
        of_corrections="It can see how many tags of each kind a corrected row has kept, and that a row which is sent "
        "again shares a match-key with someone who came, went or was corrected.",
        encoded_record="encrypted match-keys",
        in_a_paper="match-keys under commutative encryption, with one X25519 key for each owner",
        also_sent="counts of the match-keys that your own records share, with no handles",
    )
}

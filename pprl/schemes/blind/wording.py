"""What the unit learns under the blind profile, in words."""

from pprl.core.options import Profile
from pprl.schemes.interface import Disclosure

_LEAKS = (
    "It can compare two records only if they share a match-key that nobody else in either file has, and then sees "
    "how well each field agrees. One owner's entries, taken alone, look like random bytes.",
    "It sees which records could be compared and how many match-keys they share, which hints at how rare a person's "
    "values are. Each owner also sends comparisons of its own people with each other, without handles: these show how "
    "common twins and housemates are in its file.",
    "A unit that holds lists of two owners' people can re-identify some of them from the comparisons. One that "
    "gets the secret from an owner can try every name.",
)

DISCLOSURES = {
    Profile.BLIND: Disclosure(
        shows_whole_filters=False,
        safer_than=(Profile.STANDARD, Profile.FIELDS),
        main_risk=_LEAKS[-1],
        choice="the unit sees no filter",
        in_brief="Only records that share a unique match-key are compared, and the unit sees no filter.",
        unit_learns="comparisons of candidate pairs, row counts, scores and clusters, and no filter, secret, ID, name "
        "or payload",
        leaks=lambda schema: _LEAKS,
        of_corrections="It can see how a corrected row compares with its earlier self, how many of its match-keys "
        "lasted, and that a row which is sent again shares a match-key with someone who came, went or was "
        "corrected.",
        encoded_record="masked entries",
        in_a_paper="keyed match-keys and masked Bloom filters",
        also_sent="a sample of comparisons between your own records with no handles",
    )
}

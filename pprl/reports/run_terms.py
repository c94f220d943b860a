"""The matcher's terms, in words that a reader of the run report needs no manual for."""

from pprl.linkage.classification.calibration import Basis

_SCORES = {
    "whitened cosine": "Here it measures what their filters share, and a common name or town counts for little.",
    "Dice": "Here it is the Dice coefficient: the share of their filters' bits that both have set.",
    "latent class score": "Here it weighs how well each field agrees, and allows for twins, housemates and namesakes.",
    "Fellegi-Sunter score": "Here it adds up how telling each field's agreement is.",
    "similarity behind diffusion": "Here it estimates what their filters shared before they were scrambled.",
    "learned score": "Here it comes from a classifier that was learned from labelled pairs.",
}

BASES: dict[str, str] = {
    Basis.KNOWN_NON_MATCHES: "pairs that are known to be two people",
    Basis.RUNNERS_UP: "each record's second-best partner",
    Basis.SHAPE: "the shape of the scores",
    Basis.MODEL: "a fitted model, unchecked",
    Basis.LABELS: "labelled pairs",
    Basis.TOO_LITTLE_DATA: "too little data",
}


def meaning_of_score(name: str) -> str:
    """What a score measures. A score without an entry was asked for by name, so the reader knows it."""
    return _SCORES.get(name, f"Here it is the {name} that was asked for.")

"""Train the taggers of names and addresses on made-up text: `python -m pprl.synthetic.train_taggers`.

The draws are seeded, so the same generators and lexicons give the same file.
"""

import json
from collections.abc import Iterator
from random import Random

import polars as pl

from pprl.records.splitting.address_words import ADDRESS_LEXICON
from pprl.records.splitting.addresses import ADDRESS_MODEL
from pprl.records.splitting.lexicon import Lexicon
from pprl.records.splitting.name_words import name_lexicon
from pprl.records.splitting.names import NameStyle
from pprl.records.splitting.tagger import MODELS_FILE, Counts, TaggedWord, count
from pprl.synthetic.writing import Writer
from pprl.synthetic.written_addresses import written_address
from pprl.synthetic.written_names import written_name

# A rare state must meet its rarer symbols a few times.
_NAMES = 80_000
_ADDRESSES = 300_000


def train() -> dict[str, Counts]:
    rng = Random(0)  # noqa: S311 - it protects nothing
    models = {ADDRESS_MODEL: count(_tagged([written_address(rng) for _ in range(_ADDRESSES)], ADDRESS_LEXICON))}
    for style in NameStyle:
        models[style.name.lower()] = count(_tagged([written_name(rng, style) for _ in range(_NAMES)], name_lexicon()))
    return models


def _tagged(lines: list[Writer], lexicon: Lexicon) -> Iterator[list[TaggedWord]]:
    words = list({word for line in lines for word in line.words})
    numbers = lexicon.look_up(pl.Series(words), {})
    symbols = {word: lexicon.symbols[number] for word, number in zip(words, numbers, strict=True)}
    for line in lines:
        commas = [False, *(word.endswith(",") for word in line.words[:-1])]
        yield list(map(TaggedWord, map(symbols.__getitem__, line.words), commas, line.states))


def main() -> None:
    """Train the taggers and write their file, with a line for each state so that a change shows where it is."""
    models = []
    for name, counts in train().items():
        states = [
            f"{json.dumps(state)}:{json.dumps(counts[state], sort_keys=True, separators=(',', ':'))}"
            for state in sorted(counts)
        ]
        models.append(f"{json.dumps(name)}:{{\n" + ",\n".join(states) + "\n}")
    MODELS_FILE.write_text("{\n" + ",\n".join(models) + "\n}\n", "ascii", newline="\n")


if __name__ == "__main__":
    main()

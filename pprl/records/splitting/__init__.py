"""Split full names and one-line addresses into fields, with hidden Markov models.

Each word becomes a symbol, by the lexicons that list it or else by its shape. The likeliest path through a model's
states then gives each word its field. This comes before cleaning, and is no part of the frozen encoding.
`python -m pprl.synthetic.train_taggers` makes the models again, as any change to a lexicon requires.
"""

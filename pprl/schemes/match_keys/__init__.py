"""What the schemes on match-keys share: the keys, the comparison of candidate pairs, its model, and the join."""

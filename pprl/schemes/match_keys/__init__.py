"""What the schemes on match-keys share: the match-keys, the comparison of candidate pairs, its model, and the join."""

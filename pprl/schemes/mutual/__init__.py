"""The mutual profile: match-keys under a key of each owner, so that no party alone can make a tag."""

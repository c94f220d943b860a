"""The mutual profile: match-keys under every owner's turn key, so that no party alone can make a tag."""

"""The local pages that the four `ui` commands share. They need the `web` extra."""

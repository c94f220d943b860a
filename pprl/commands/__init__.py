"""Internal. The pprl command, and the terminal habits that all four commands share."""

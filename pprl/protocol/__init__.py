"""Internal. What the parties sign, seal and send to each other."""

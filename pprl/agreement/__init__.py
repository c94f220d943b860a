"""What the parties sign, seal and send."""

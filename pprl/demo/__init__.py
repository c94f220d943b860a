"""`pprl demo`: the manual's commands, run as separate processes on one machine."""

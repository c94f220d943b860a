"""Measure a run's links against evidence that the matcher never saw."""

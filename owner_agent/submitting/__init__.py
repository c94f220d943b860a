"""Submitting: turn an extract into the rows that the unit holds, and send them."""

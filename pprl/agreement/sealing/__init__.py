"""Content that one party encrypts to another: payload, and parcels."""

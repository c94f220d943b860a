"""Attacks on what the unit sees under the mutual profile, alone and together with an owner."""

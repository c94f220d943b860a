"""The latent class model of comparison vectors. An owner fits it to its own file, and the unit across files."""

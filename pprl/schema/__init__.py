"""Internal. Which fields are linked on, and how. The unit may know all of this."""

"""What an owner does under the mutual profile: it makes its own points, and takes turns on the others'."""

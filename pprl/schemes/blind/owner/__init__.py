"""What an owner does under the blind profile. The unit may import none of it."""

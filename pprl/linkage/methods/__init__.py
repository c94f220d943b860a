"""The catalogue of published methods, and a project's choice among them."""

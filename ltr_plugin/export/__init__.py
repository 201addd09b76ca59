"""A Model in each engine's own format."""

"""Edits of models that exist only as a workspace. Each returns a new model."""

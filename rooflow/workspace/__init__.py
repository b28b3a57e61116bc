"""Binned specs to RooWorkspaces and back, and the handling of workspaces."""

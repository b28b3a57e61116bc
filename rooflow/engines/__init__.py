"""The two ways of fitting, behind one protocol."""

"""HistFactory's XML."""

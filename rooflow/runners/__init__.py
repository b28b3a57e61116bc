"""The statistical methods, each written once for both engines."""

"""HS3 JSON, the HEP Statistics Serialization Standard."""

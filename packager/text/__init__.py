"""Text as people write and read it: decoding, quoting, sizes, names and templates."""

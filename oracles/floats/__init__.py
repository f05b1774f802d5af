"""Float formats on arrays: decoding, exact arithmetic and rounding."""

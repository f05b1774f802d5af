"""Custom syntax and its verifier, for the built-in compiler. New dialects use generic form only."""

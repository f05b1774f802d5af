"""The built-in compiler and its passes."""

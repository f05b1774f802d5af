"""From a program that fails to the causes behind it."""

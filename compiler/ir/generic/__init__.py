"""The fast reader and printer of generic form."""

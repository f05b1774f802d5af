"""Making a failing program small."""

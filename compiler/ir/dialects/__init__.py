"""The records of ops, one file for each dialect. `facts.records` loads every file here."""

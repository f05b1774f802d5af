"""One program and its compiled form, to one verdict."""

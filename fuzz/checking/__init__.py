"""The `check` command's work: reading a user's functions, sampling inputs and proving."""

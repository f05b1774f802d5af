"""Which programs and inputs to try, and what to tell the user."""

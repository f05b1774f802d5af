"""What a program becomes: the IR, the built-in compiler and the driver of external ones."""

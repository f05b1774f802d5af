"""What a program computes, and whether a compiled one is allowed to compute that."""

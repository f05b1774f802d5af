"""How values get into a function and back out, before and after lowering."""

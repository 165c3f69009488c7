"""Build operators: one plan feeds the JIT, wheels and flags."""

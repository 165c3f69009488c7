"""Find what is wrong with a machine, from its snapshot and its logs."""

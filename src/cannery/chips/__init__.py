"""Chip facts: platform files, the catalogue, names, units and tiling. No machine is examined."""

"""Operator projects, and the wheels that are built from them."""

"""Observe this machine: its installs, driver and devices, gathered into a Snapshot."""

"""The rules: pure functions of a snapshot, each named for the fault that it finds."""

"""Run named graphs on Ascend or on the host."""

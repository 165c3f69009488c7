"""The Ascend back end: atc compiles, AscendCL runs."""

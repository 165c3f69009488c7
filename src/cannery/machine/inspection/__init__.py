"""Read what doctor needs from files: packages, libraries, device nodes and the install."""

"""What the vendor's binaries look like: ctypes bindings, return codes and file headers."""

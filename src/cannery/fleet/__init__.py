"""Many nodes: snapshots over SSH, metrics, and batch inference on Ray."""

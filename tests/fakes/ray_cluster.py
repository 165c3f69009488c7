"""A real Ray cluster that claims two NPUs, listens on loopback and contacts nobody."""

import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock


@contextlib.contextmanager
def local_ray():
    """Yield the `ray` module, started. Nothing may have imported it before."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ):
        # Even with usage statistics off, Ray asks the clouds' metadata services where it runs,
        # unless this file tells it.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ["HOME"] = home
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps to loopback on Linux too
        import ray

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported too early"
        ray.init(
            address="local",
            num_cpus=3,
            resources={"NPU": 2},
            include_dashboard=False,
            object_store_memory=100 << 20,
            _temp_dir=home,
        )
        try:
            yield ray
        finally:
            ray.shutdown()

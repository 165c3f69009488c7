"""Know the chip, check the machine, build operators and run graphs on Huawei Ascend NPUs.

Importing this package does nothing: each name loads its module on first use.
"""

__version__ = "0.1.0"

_EXPORTS = {
    "errors": (
        "BuildError",
        "CANNInstallInfoError",
        "CANNInstallInfoNotFoundError",
        "CANNNotFoundError",
        "CannCannError",
        "CanneryError",
        "EnvironmentInfoError",
        "KernelError",
        "NPUDetectionError",
        "PlatformConfigError",
        "PlatformConfigNotFoundError",
        "UsageError",
    ),
    "doctor.diagnosis": ("diagnose",),
    "fleet.predictor": ("GraphPredictor",),
    "graph.runner": ("GraphRunner",),
    "ops.builder": ("OpBuilder",),
    "ops.host.kernel": ("load_kernel",),
    "ops.jit": ("load_op",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = __import__(f"{__name__}.{_HOMES[name]}", fromlist=[name])
    globals()[name] = value = getattr(module, name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)

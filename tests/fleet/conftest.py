from tests.doctor.conftest import bare, server  # noqa: F401

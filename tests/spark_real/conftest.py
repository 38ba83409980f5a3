import pytest

from tests.spark_real.installation import installed_spark


@pytest.fixture(scope="session")
def spark():
    """`home` is SPARK_HOME, and `env` is the whole environment for a process that runs Spark."""
    return installed_spark()

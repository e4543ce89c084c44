import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def any_store(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "sagas.db"
    return request.getfixturevalue("postgres_url")

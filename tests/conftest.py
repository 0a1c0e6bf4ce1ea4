import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def brake(tmp_path, monkeypatch):
    """Until this file is removed, a braked study takes minutes, however fast the machine is."""
    shutil.copy(Path(__file__).with_name("user_models.py"), tmp_path)
    (path := tmp_path / "brake").touch()
    monkeypatch.setenv("BRAKE", str(path))
    return path

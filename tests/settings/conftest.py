import pytest

from towpath.settings import config_files, load_config


@pytest.fixture(autouse=True)
def user_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home" / ".config"))
    path = config_files(tmp_path)[0]
    path.parent.mkdir(parents=True)
    return path


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "towpath.toml").write_text(text, encoding="utf-8")
        return load_config(tmp_path)

    return load

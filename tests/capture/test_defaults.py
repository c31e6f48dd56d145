from runglass.capture import defaults
from runglass.config import settings


async def test_settings_are_validated_once_for_each_edit(store, monkeypatch):
    home, loads, load = store.home, [], settings.load_settings
    monkeypatch.setattr(settings, "load_settings", lambda home: loads.append(1) or load(home))
    for name in ("blue", "blue", "pink", "pink"):
        home.settings.write_text(f'environment = "{name}"')
        assert defaults.environment(home) == name
    assert len(loads) == 2
    home.settings.write_text("concurrency = 0")
    assert [defaults.environment(home), defaults.environment(home)] == ["production"] * 2
    assert len(loads) == 4

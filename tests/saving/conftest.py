import pytest
from saving.samples import PLUGIN

import modelsel as ms
from modelsel._registry.registry import registry


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def plugin(monkeypatch):
    """Offer the samples' candidate, for this test only."""
    registry.offers()  # the installed plugins must outlast the patch
    monkeypatch.setattr(registry, "_plugins", dict(registry._plugins))
    ms.register(PLUGIN)

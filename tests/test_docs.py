import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [
    "README.md",
    "choosing.md",
    "comparing.md",
    "estimators.md",
    "mean-field.md",
    "plugins.md",
    "pruning.md",
    "saved-models.md",
    "scale.md",
    "selecting.md",
    "testing.md",
    "tuning.md",
]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name in RUNNABLE], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs(page, monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    assert blocks
    exec("\n".join(blocks), {"__name__": "page"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

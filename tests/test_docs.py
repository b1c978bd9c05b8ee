"""The manual's code runs, its links lead somewhere, and its reference leaves nothing out."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import modelsel as ms
from modelsel import testing
from modelsel._cli.app import app
from modelsel._registry.registry import registry

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])
PUBLIC = {f"{module.__name__}.{name}": (module, name) for module in (ms, testing) for name in module.__all__}
SECONDS_PER_FIT = 1  # the default model would take much longer, and other tests run it in full


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    """Each block of Python, after as many empty lines as put it at its own line in a traceback."""
    text = text_of(page)
    found = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def commands_of(page):
    """The arguments of each command that the reader is told to run in a clone."""
    return [shlex.split(line) for line in re.findall(r"^ *uv run modelsel (.+)", text_of(page), re.MULTILINE)]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unnamed(names, page):
    """Those that do not stand in the page's code spans as whole words. A hyphen is part of a word."""
    words = re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", prose_of(page))))
    return sorted(set(names) - set(words))


@pytest.fixture
def clone(monkeypatch, tmp_path):
    """A folder to run a page in, with a limit on fitting. What the page registers is forgotten afterwards."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    registry.offers()
    monkeypatch.setattr(registry, "_plugins", dict(registry._plugins))
    fit = ms.AdaptiveRegressor.fit

    def limited_fit(self, *rows):
        return fit(self.set_params(max_seconds=SECONDS_PER_FIT) if self.model is None else self, *rows)

    monkeypatch.setattr(ms.AdaptiveRegressor, "fit", limited_fit)


@pytest.mark.ci
@pytest.mark.usefixtures("clone")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=name_of)
def test_the_code_on_a_page_runs(page):
    if "import modelsel_torch" in text_of(page):
        pytest.importorskip("torch")
    for command in commands_of(page):
        limit = ["--max-seconds", str(SECONDS_PER_FIT)] if command[0] == "fit" else []
        outcome = CliRunner().invoke(app, command + limit, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
    names = {"__name__": "page"}
    for block in blocks_of(page):
        exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_source_files_that_a_page_names_exist(page):
    paths = re.findall(
        r"`((?:_\w+|modelsel|plugins|tests|benchmarks|examples|docs)/[\w./-]*)`", prose_of(page)
    )
    assert [
        path for path in paths if not (ROOT / path).exists() and not (ROOT / "modelsel" / path).exists()
    ] == []


def test_the_api_reference_has_every_public_name_once():
    pages = "".join(map(text_of, (REFERENCE / "api").glob("*.md")))
    assert sorted(re.findall(r"^::: (modelsel\.\S+)$", pages, re.MULTILINE)) == sorted(PUBLIC)
    assert unnamed([name for _, name in PUBLIC.values()], REFERENCE / "api" / "index.md") == []


def test_the_reference_has_every_strategy_and_option():
    offers = [offer for offer in registry.offers("strategy") if offer.owner.package == "modelsel"]
    assert offers
    names = [name for offer in offers for name in (offer.name, *offer.options)]
    assert unnamed(names, REFERENCE / "strategies.md") == []


def test_the_reference_has_every_command_and_flag():
    group = typer.main.get_command(app)
    parameters = [each for command in (group, *group.commands.values()) for each in command.params]
    flags = [flag for each in parameters for flag in each.opts if flag.startswith("-")]
    assert unnamed([*group.commands, *flags], REFERENCE / "command-line.md") == []


def docstrings_with_examples():
    for path, (module, name) in PUBLIC.items():
        value = getattr(module, name)
        members = inspect.getmembers(value) if inspect.isclass(value) else []
        for label, each in [(path, value), *((f"{path}.{key}", each) for key, each in members)]:
            is_ours = str(getattr(getattr(each, "fget", each), "__module__", "")).startswith("modelsel")
            if is_ours and "._" not in label and ">>>" in (each.__doc__ or ""):
                yield pytest.param(label, each.__doc__, id=label)


@pytest.mark.parametrize(("name", "docstring"), list(docstrings_with_examples()))
def test_the_examples_in_a_docstring_give_what_they_show(name, docstring):
    examples, report = doctest.DocTestParser().get_doctest(docstring, {}, name, None, None), []
    outcome = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)

"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
# Their commands need a cluster, a GPU or a benchmark's time. test_offline.py runs those of logs.md.
OTHER_COMMANDS = {"README", "gpu", "logs", "performance", "ray", "results"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def script(page, folder):
    """A page's Python, after writing the first block to a file if the page says to."""
    code = blocks(page, "python")
    if saved := re.search(r"Save this as `(.+)`", page.read_text()):
        (folder / saved[1]).write_text(code.pop(0))
    return "".join(code)


def pages_with(language, but=()):
    pages = sorted(page for page in PAGES if blocks(page, language) and page.stem not in but)
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pages_with("python")
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    exec(script(page, tmp_path), {})


@pages_with("sh", but=OTHER_COMMANDS)
def test_command_examples(page, kestrel, tmp_path):
    script(page, tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        # A preset's whole run is scored in bench/.
        is_whole_run = line.startswith("kestrel train") and "--steps" not in line
        brief = " --steps 1100 --set eval_max_steps=50 --set eval_every=0"
        kestrel(line.removeprefix("kestrel ") + brief * is_whole_run)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


def test_links_lead_somewhere_and_the_readme_to_every_page():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme
    ] == []

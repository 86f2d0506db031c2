"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return "".join(found)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/getting-started.md",
        "docs/auto.md",
        "docs/environments.md",
        "docs/stable-baselines3.md",
        "docs/troubleshooting.md",
        "docs/python.md",
        "docs/logs.md",
        "docs/goals.md",
        "docs/deploying.md",
        "docs/pixels-memory-curiosity.md",
        "docs/teams.md",
        "docs/games.md",
        "docs/networks.md",
        "docs/encoders.md",
    ],
)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(page, "python"), {})


@pytest.mark.parametrize(
    "page",
    [
        "getting-started",
        "troubleshooting",
        "command",
        "comparing",
        "tuning",
        "goals",
        "teams",
        "games",
        "encoders",
    ],
)
def test_command_examples(page, kestrel):
    for line in blocks(f"docs/{page}.md", "sh").splitlines():
        # A preset's whole run is scored in bench/.
        is_whole_run = line.startswith("kestrel train") and "--steps" not in line
        kestrel(line.removeprefix("kestrel ") + " --steps 5k" * is_whole_run)


@pytest.mark.parametrize(
    "page",
    [
        "q-learning",
        "policy-gradients",
        "actor-critics",
        "pixels-memory-curiosity",
        "hierarchies",
        "networks",
    ],
)
def test_each_algorithms_command(page, kestrel):
    brief = "--steps 1100 --set eval_max_steps=50 --set eval_every=0"
    for line in blocks(f"docs/{page}.md", "sh").splitlines():
        kestrel(f"{line.removeprefix('kestrel ')} {brief}")


def test_links():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            target = page.parent / path
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()

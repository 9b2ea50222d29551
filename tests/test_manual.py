"""The manual against the code that it describes."""

import ast
import re

import pytest
import yaml

from warpmill.sources import PACKAGE, PROJECT
from warpmill.study.create import create_study
from warpmill.study.study import Study
from warpmill.study.sweeps import load_sweep

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
# As `wc -w` counts them, generated tables included.
MOST_WORDS = 19_500


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def first_column(name):
    cells = re.findall(r"^\| (`[^|]*) \|", (PROJECT / "docs" / name).read_text(), re.MULTILINE)
    return [quoted for cell in cells for quoted in re.findall("`([^`]*)`", cell)]


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) < MOST_WORDS


@pytest.mark.parametrize("page", [*PAGES, PROJECT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https:)([^)]*)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_pages_that_code_and_comments_name_exist():
    folders = ("apps", "benchmarks", "config", "profiles", "src", "tests", "workflow")
    files = [
        *PROJECT.iterdir(),
        *(path for each in folders for path in (PROJECT / each).rglob("*")),
    ]
    named = {
        page
        for path in files
        if path.suffix in {".md", ".py", ".smk", ".yaml", ".yml", ".toml", ".jinja"}
        for page in re.findall(r"(?<![\w/])docs/[\w-]+\.md", path.read_text())
    }
    assert len(named) > 5
    assert [page for page in named if not (PROJECT / page).exists()] == []


def test_the_files_of_the_tutorial_make_a_sweep_of_its_policy_over_the_suite(tmp_path):
    blocks = re.findall(r"```(?:python|yaml)\n([^`]+)", (PROJECT / "docs/tutorial.md").read_text())
    names = ("modules/lfu.py", "config/gpus/LFU.yaml", "config/config.yaml")
    create_study(tmp_path)
    for name, text in zip(names, blocks, strict=True):
        (tmp_path / name).write_text(text)
    study = Study(tmp_path)
    sweep = load_sweep(study, "policies")
    assert study.gpu(list(sweep.gpus)[-1]).modules["l2_replacement"].name == "lfu"
    assert len(sweep.workloads) == 10
    assert all(study.workload(name).recording.is_dir() for name in sweep.workloads)


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_config_key_is_listed():
    schema = yaml.safe_load((PROJECT / "workflow/schemas/config.schema.yaml").read_text())
    listed = re.findall(r"`(\w+)[`.]", (PROJECT / "docs/configuration.md").read_text())
    assert set(schema["properties"]) - set(listed) == set()


def test_the_messages_of_troubleshooting_are_still_printed():
    strings = "\n".join(
        node.value
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    parts = [part for quoted in first_column("troubleshooting.md") for part in quoted.split("…")]
    assert len(parts) > 10
    assert [part for part in parts if part not in strings] == []

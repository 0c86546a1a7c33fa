"""Every page's code runs, and every relative link leads somewhere."""

import os
import re
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support import ROOT, run_python

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SHOWN_ONLY = ("text", "console", "json", "toml")
# Any command that fails ends the block, but for one that `| head` has cut short.
STRICT = "set -uo pipefail; trap '[ $? = 141 ] || exit 1' ERR\n"


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_to_run(page):
    fences = (token for token in tokens_of(page) if token.type == "fence")
    return [fence for fence in fences if fence.info not in SHOWN_ONLY]


def as_python(block):
    if block.info == "sh":
        command = ["bash", "-c", STRICT + block.content]
        return f"__import__('subprocess').run({command!r}, check=True)"
    assert block.info == "python", f"line {block.map[0] + 1}: say which language the block is in"
    if file := re.match(r"# (\S+\.py)\n", block.content):
        return f"__import__('pathlib').Path({file[1]!r}).write_text({block.content!r}, 'utf-8')"
    return block.content


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_to_run(page)], ids=name_of)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = tmp_path / ".page.py"
    script.write_text("\n".join(map(as_python, blocks_to_run(page))), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = run_python(script, cwd=tmp_path, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr.decode()


def links_in(page):
    for token in tokens_of(page):
        for child in token.children or ():
            if link := child.attrGet("href") or child.attrGet("src"):
                yield link


def anchors_in(page):
    tokens = tokens_of(page)
    titles = (tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_somewhere(page):
    relative = (link for link in links_in(page) if "://" not in link)
    assert [link for link in relative if not leads_somewhere(link, page)] == []

"""Every relative link in the project's Markdown leads to a file, and to a heading in it."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from support.homes import ROOT

UNTRACKED = {"build", "dist"}


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def targets(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [target for child in inline if (target := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, and a number for each repeat."""
    seen = Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            name = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def resolves(root, page, target):
    url = urlsplit(target)
    if url.scheme:
        return True
    file = (page.parent / unquote(url.path)).resolve() if url.path else page
    if not (file.exists() and file.is_relative_to(root)):
        return False
    return not url.fragment or file.suffix != ".md" or unquote(url.fragment) in anchors(file)


def dead_links(root):
    folders = [path for path in root.glob("[!.]*") if path.is_dir() and path.name not in UNTRACKED]
    pages = [*root.glob("*.md"), *(page for folder in folders for page in folder.rglob("*.md"))]
    return [
        f"{page.relative_to(root)}: {target}"
        for page in pages
        for target in targets(page)
        if not resolves(root, page, target)
    ]


def test_no_link_is_dead():
    assert dead_links(ROOT.resolve()) == []


def test_dead_links_are_found(tmp_path):
    (tmp_path / "README.md").write_text(
        "# The `hm_port`, again\n\n## Size\n## Size\n\n    # Code\n"
    )
    (tmp_path / "docs").mkdir()
    good = ["../README.md#the-hm_port-again", "../README.md#size-1", "#top", "https://a.example"]
    dead = ["../README.md#code", "#size", "README.md", "../.."]
    rows = "".join(f"| [a]({target}) |\n" for target in good + dead)
    (tmp_path / "docs/page.md").write_text(
        f"# Top\n\n| a |\n|---|\n{rows}\n![a](lost.png) `[a](b)`"
    )
    assert dead_links(tmp_path) == [f"docs/page.md: {target}" for target in [*dead, "lost.png"]]

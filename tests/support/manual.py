"""Reads commands, code and links from the manual's pages."""

import re
import shlex
from typing import NamedTuple

from markdown_it import MarkdownIt

from support import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]
_PROGRAM = re.compile(r"wavebench|python|bazel|\.\.?/bazelw|bazel-bin/.*")


class Command(NamedTuple):
    page: str
    words: tuple[str, ...]
    inline: bool

    def __str__(self):
        return f"{self.page}: {shlex.join(self.words)}"


def tokens(page):
    for token in MarkdownIt("commonmark").enable("table").parse(page.read_text()):
        yield token
        yield from token.children or ()


def blocks(page, language):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info == language]


def commands(page):
    """From `sh` blocks and code spans, without variables, wrappers and redirections."""
    for token in tokens(page):
        inline = token.type == "code_inline"
        if not inline and not (token.type == "fence" and token.info == "sh"):
            continue
        for line in token.content.replace("\\\n", " ").splitlines():
            if inline and not re.match(r"(\w+=\S+ )*(wavebench|python|bazel|\.+/bazelw) ", line):
                continue
            words = shlex.split(line.partition(" > ")[0], comments=True)
            start = next((n for n, word in enumerate(words) if _PROGRAM.fullmatch(word)), None)
            if start is not None:
                yield Command(page.name, tuple(words[start:]), inline)


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [link for link in found if link and "://" not in link]


def anchors(page):
    found = list(MarkdownIt("commonmark").parse(page.read_text()))
    titles = (found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

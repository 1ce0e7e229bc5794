from html.parser import HTMLParser

import pytest

from wavebench.tools import cli


class Page(HTMLParser):
    """A report as a reader with no JavaScript gets it."""

    def __init__(self, html):
        super().__init__()
        self.html, self.grids, self.cell = html, {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        if tag == "table":
            self.grid = self.grids[dict(attributes)["id"]] = []
        elif tag == "tr":
            self.grid.append([])
        elif tag in ("td", "th"):
            self.cell = []

    def handle_data(self, data):
        if self.cell is not None:
            self.cell.append(data)

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.grid[-1].append("|".join(self.cell))
            self.cell = None

    def columns(self, table, *titles):
        head, *lines = self.grids[table]
        return [[line[head.index(title)] for title in titles] for line in lines]


@pytest.fixture
def report(tmp_path):
    def write(*arguments):
        output = tmp_path / "report.html"
        assert cli.main(["report", *map(str, arguments), "-o", str(output)]) == 0
        return Page(output.read_text())

    return write

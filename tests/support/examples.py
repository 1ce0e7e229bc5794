"""Copies of the examples, for tests that change them."""

import shutil

from support import CHECKOUT

EXAMPLES = CHECKOUT / "examples"


def line_of(path, text):
    whole = path.read_text()
    return whole.count("\n", 0, whole.index(text)) + 1


def copy_example(name, parent, file=None, old="", new=""):
    """The copy's folder, and the line of `file` at which `old` became `new`."""
    folder = shutil.copytree(EXAMPLES / name, parent / name)
    if file is None:
        return folder, None
    line = line_of(folder / file, old)
    (folder / file).write_text((folder / file).read_text().replace(old, new, 1))
    return folder, line

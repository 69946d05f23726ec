"""The manual's pages, and the blocks of code in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.lab.parts import CHECKOUT

PAGES = {page.name: page for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]}
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
_HIDDEN_COMMAND = re.compile(r"^<!-- (\$ .*) -->$", re.MULTILINE)
_FILE_NAME = re.compile(r"`([\w/.-]+\.\w+)`:\n\n\Z")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    # "hidden" for a command in a comment, which prepares what a session is to show.
    language: str
    text: str
    # The file that the reader is to write, if the sentence before the block ends in `PATH`:
    file: str | None = None

    def __str__(self):
        return f"{self.page}:{self.line}"

    def write(self, folder, text=None):
        path = Path(folder, self.file)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text or self.text)


def parse(page, text):
    def line_of(found):
        return text.count("\n", 0, found.start()) + 1

    blocks = [Block(page, line_of(found), "hidden", found[1]) for found in _HIDDEN_COMMAND.finditer(text)]
    for found in _FENCED.finditer(text):
        named = _FILE_NAME.search(text, 0, found.start())
        blocks.append(Block(page, line_of(found), found[2], textwrap.dedent(found[3]), named and named[1]))
    return sorted(blocks, key=lambda block: block.line)


BLOCKS = {name: parse(name, page.read_text()) for name, page in PAGES.items()}


def files_of(page):
    return {block.file: block for block in BLOCKS[page] if block.file}


def first(page, language, holding=""):
    return next(each.text for each in BLOCKS[page] if each.language == language and holding in each.text)


def prose(page):
    return _HIDDEN_COMMAND.sub("", _FENCED.sub("", page.read_text()))

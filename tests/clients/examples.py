"""Runs the examples of a page: examples.py PAGE LANGUAGE FILE COMMAND [ARGUMENT]...

Each block fenced as LANGUAGE is a whole program, and the block that follows it, fenced as "text",
is what it prints. The program is written as FILE into an empty directory, and COMMAND runs there.
The page may have no other blocks, so none goes untested; name further languages that other calls
run in $OTHER_LANGUAGES.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def extract(page, language):
    """Yields the line, the code and the expected output of each example."""
    text = Path(page).read_text("utf-8")
    blocks = list(BLOCK.finditer(text))
    known = {language, "text", *os.environ.get("OTHER_LANGUAGES", "").split()}
    for block, after in zip(blocks, [*blocks[1:], None], strict=True):
        line = text.count("\n", 0, block.start()) + 1
        assert block[1] in known, f"{page}:{line}: no test runs this block"
        if block[1] == language:
            assert after and after[1] == "text", f"{page}:{line}: its output must follow"
            yield line, block[2], after[2]


def main(page, language, name, *command):
    examples = list(extract(page, language))
    assert examples, f"{page} has no examples in {language}"
    for line, code, expected in examples:
        directory = tempfile.mkdtemp(dir=os.environ["BATS_TEST_TMPDIR"])
        Path(directory, name).write_text(code, "utf-8")
        done = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, encoding="utf-8")
        assert done.returncode == 0, f"{page}:{line}: it exited with {done.returncode}"
        assert done.stdout == expected, f"{page}:{line}: it printed:\n{done.stdout}"


if __name__ == "__main__":
    main(*sys.argv[1:])

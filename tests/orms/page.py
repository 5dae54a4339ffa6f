"""page.py LANGUAGE WORD: prints the block of docs/connecting.md that has the word."""

import os
import sys
from pathlib import Path

from examples import BLOCK

language, word = sys.argv[1:]
page = Path(os.environ["ROOT"], "docs/connecting.md").read_text()
(code,) = (code for kind, code in BLOCK.findall(page) if kind == language and word in code)
print(code.replace("http://127.0.0.1:8453", os.environ["URL"]), end="")

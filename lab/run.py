"""Runs one of the lab's modules as a program: run.py MODULE ARGUMENT..."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    # Append the checkout, so that the installed driver takes priority over the checkout's copy.
    sys.path.append(str(Path(__file__).resolve().parent.parent))
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)

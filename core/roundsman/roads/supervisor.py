"""Runs a command for as long as its own standard input is open, and so as long as its parent lives.

    python supervisor.py SCRATCH COMMAND...

SCRATCH is a folder to remove if the command is cut short, or "". This script imports nothing of
the package, so that it starts at once.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading


def main(scratch: str, *command: str) -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent decides what Ctrl-C means
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    orphaned = threading.Event()

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        orphaned.set()
        child.kill()

    threading.Thread(target=watch, daemon=True).start()
    status = child.wait()
    if orphaned.is_set() and scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Finds the processes that a test has started, through the folder that their command lines name."""

import subprocess


def running_in(folder):
    """Map the id of each live process that names `folder` to its command line."""
    listing = subprocess.run(["ps", "-axww", "-o", "pid=,args="], capture_output=True, text=True, check=True)
    rows = (line.split(None, 1) for line in listing.stdout.splitlines())
    return {int(pid): command for pid, command in rows if str(folder) in command}

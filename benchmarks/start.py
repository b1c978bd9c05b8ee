"""How long `modelsel --help` takes, against importing scikit-learn."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from timing import fastest

if __name__ == "__main__":
    commands = (
        [Path(sys.executable).with_name("modelsel"), "--help"],
        [sys.executable, "-c", "import sklearn"],
    )
    ours, theirs = fastest(
        *(partial(subprocess.run, each, check=True, capture_output=True) for each in commands)
    )
    print(f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.2f} times")

"""Running R beside modelsel. RSCRIPT names the program, if it is not Rscript on the path."""

import json
import os
import subprocess
import tempfile
from pathlib import Path


def run_r(script, **tables):
    """Run a script on one core, with each table as a data frame of its name. Return the list `answer` that it sets."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        reading = [f"{name} <- read.csv('{name}.csv', stringsAsFactors=TRUE)" for name in tables]
        writing = "jsonlite::write_json(answer, 'answer.json', digits=NA, auto_unbox=TRUE)"
        Path(folder, "run.R").write_text("\n".join([*reading, script, writing]))
        one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([os.environ.get("RSCRIPT", "Rscript"), "run.R"], cwd=folder, env=one_core, check=True)
        return json.loads(Path(folder, "answer.json").read_text())

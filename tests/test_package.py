import subprocess
import sys


def test_import_loads_no_plugin_and_no_front_end_library():
    code = "import sys, modelsel; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    packages = {name.partition(".")[0] for name in loaded.split()}
    assert "numpy" in packages
    assert not packages & {
        "modelsel_tuning",
        "pandas",
        "sklearn",
        "lightgbm",
        "typer",
        "rich",
        "joblib",
        "matplotlib",
    }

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
        "torch",
    }


def test_without_pytorch_its_plugin_names_the_extra_and_the_rest_works():
    code = "import sys, modelsel; sys.modules['torch'] = None; print(modelsel.strategies()); import modelsel_torch"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "vobs" in ran.stdout
    assert (
        "ModuleNotFoundError: modelsel_torch needs PyTorch, which comes with the extra 'torch'" in ran.stderr
    )

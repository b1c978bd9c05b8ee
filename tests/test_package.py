import subprocess
import sys


def packages_loaded_by(code):
    code = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    return {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names


def test_import_loads_only_the_standard_library():
    assert packages_loaded_by("import modelsel") == {"modelsel"}


def test_the_engine_loads_no_plugin_and_no_front_end_library():
    packages = packages_loaded_by("from modelsel import MLP, Kernel, Lasso, Problem, resample, select")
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


def test_a_kernel_predicts_without_scipy():
    kernel = "Kernel(points=np.eye(2), length_scales=[1, 1], inputs=[0, 1])"
    code = f"import numpy as np; from modelsel import Kernel; {kernel}.outputs(np.ones(3), np.eye(2))"
    assert "scipy" not in packages_loaded_by(code)

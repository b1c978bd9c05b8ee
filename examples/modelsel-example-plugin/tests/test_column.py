import numpy as np
import pandas as pd

import modelsel as ms


def test_a_linear_model_follows_an_angle_past_north(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"wind": rng.uniform(0, 360, 200)})
    y = np.cos(np.radians(X["wind"] - 20)) + rng.normal(0, 0.05, 200)
    ms.save(ms.AdaptiveRegressor("linear", columns={"wind": "angle"}).fit(X, y), tmp_path / "model.json")
    predictions = ms.load(tmp_path / "model.json").predict([{"wind": 20}, {"wind": 200}, {"wind": 380}])
    np.testing.assert_allclose(predictions, [1, -1, 1], atol=0.03)

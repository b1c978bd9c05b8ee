"""Which predicts the strength of concrete best: an engineer's formula, the default model or a random forest?

Run it from the top folder of a clone. It prints the ranking, and writes the page ranking.html.
"""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import modelsel as ms

X = pd.read_csv(Path(__file__).parent / "data" / "concrete.csv")
y = X.pop("compressive_strength")

models = {
    "formula": ms.AdaptiveRegressor(terms="cement + blast_furnace_slag + fly_ash + water + log(age)"),
    "default": ms.AdaptiveRegressor(),
    "forest": RandomForestRegressor(),
}

if __name__ == "__main__":
    ranking = ms.compare_models(models, X, y)
    print(ranking)
    ranking.to_html("ranking.html")

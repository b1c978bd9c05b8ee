"""The one `Predictor` and its features. Nothing here needs scikit-learn or LightGBM."""

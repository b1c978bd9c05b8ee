"""The scikit-learn estimators. Nothing here loads with `import modelsel`."""

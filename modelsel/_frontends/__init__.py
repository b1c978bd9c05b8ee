"""Estimators, tables and the command line. Nothing here loads with `import modelsel`."""

from hypothesis import HealthCheck, settings

# The same examples in every run. `--hypothesis-profile=thorough` draws many fresh ones.
quiet = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=20, derandomize=True, **quiet)
settings.register_profile("thorough", max_examples=500, **quiet)
settings.load_profile("quick")

"""The built-in models. They use nothing that a plugin cannot."""

"""A study's folder: its config, apps, suites, GPUs, recordings and rounds of simulation."""

"""Simulated participants and models, for rehearsing a study and for planning one."""

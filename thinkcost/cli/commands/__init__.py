"""A module per group of commands. Heavy imports go inside a command, to keep `--help` quick."""

"""Turns a file, as users save it, into a table of text under our column names."""

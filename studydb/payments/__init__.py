"""Completion codes, and what each participant is owed."""

"""Connections, tables and migrations, and the three small stores: meta, texts and the log."""

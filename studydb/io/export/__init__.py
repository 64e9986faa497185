"""Writes a study as a Psych-DS folder that is safe to publish."""

from studydb.io.export.folder import ExportedSettings, export, settings_beside

__all__ = ["ExportedSettings", "export", "settings_beside"]

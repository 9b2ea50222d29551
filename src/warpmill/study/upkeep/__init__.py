"""Keeping a study sound: backups, edited outputs, lost traces, and what can be deleted."""

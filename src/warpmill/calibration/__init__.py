"""Measuring this machine's card, to make a preset of it."""

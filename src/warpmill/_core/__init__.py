"""Plumbing that every part needs: errors, files, hashes, processes, tools and logging."""

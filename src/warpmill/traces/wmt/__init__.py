"""The parts of a .wmt file. docs/formats.md gives the layout."""

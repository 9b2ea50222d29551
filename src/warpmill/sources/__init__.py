"""Where warpmill's own files are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# The folder that holds the Snakefile, workflow/, config/, profiles/ and apps/: a wheel carries it
# inside the package, and otherwise it is the checkout.
PROJECT = PACKAGE / "_project" if (PACKAGE / "_project").is_dir() else PACKAGE.parents[1]
# For `include:` and `module` in another Snakefile.
SNAKEFILE = str(PROJECT / "Snakefile")

# conda env create -f environment.yml, in this folder. docs/apps.md adds the CUDA tools.
name: warpmill
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - make
  - pip
  - pip:
      - --editable .[dev]

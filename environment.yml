name: rooflow
channels:
  - conda-forge
dependencies:
  - python=3.13
  - root=6.38.04
  - numpy
  - numba=0.68
  - scipy
  - pandas
  - matplotlib-base
  - mplhep
  - pyyaml
  - jsonpatch
  - lazy-loader
  - tqdm
  - cloudpickle
  - threadpoolctl
  - uproot
  - distributed
  # Tests and checks
  - hist
  - pyhf
  - iminuit
  - pytest
  - pytest-xdist
  - hypothesis
  - nbclient
  - nbformat
  - ipykernel
  - ruff
  - mypy
  - hatchling
  - editables
  - pip
  - pip:
      - import-linter
      - cabinetry

# ROOT and Python. pip then brings rooflow's other dependencies, which pyproject.toml lists.
name: rooflow
channels:
  - conda-forge
dependencies:
  - python=3.14  # ROOT has no build for 3.15
  - root_base=6.40
  - pip

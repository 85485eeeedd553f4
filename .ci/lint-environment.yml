# The linters, pinned so that their verdicts don't vary by machine. bin/lint installs them into .deps/.
name: tessera-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang=14.0.6
  - clang-format=14.0.6
  - clang-tools=14.0.6
  - mypy=2.3.0
  - python=3.11
  - ruff=0.16.9

# What only some tests need, and skip without. bin/test installs it into .deps/ where it can.
name: tessera-test
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-nvdisasm=13.2.51

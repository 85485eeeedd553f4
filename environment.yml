# Everything but a C++ compiler that building and testing need. bin/build installs it into .deps/ where the
# system's own packages are missing or too old.
name: tessera
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cli11=2.7.2
  - glslang=16.6.0
  - gtest=1.18.0
  - libdrm=2.4.129
  - libvulkan-headers=1.4.341.0
  - libvulkan-loader=1.4.341.0
  - mako=1.4.1
  - meson=1.12.0
  - ninja=1.13.2
  - nlohmann_json=3.12.0
  - pkg-config=0.29.2
  - python=3.11
  - spirv-headers=1.4.350.0
  - spirv-tools=2026.2
  - vulkan-validation-layers=1.4.341.0
  - xxhash=0.8.3

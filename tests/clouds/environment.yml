# What runs Azurite.
name: tailrace-clouds
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22

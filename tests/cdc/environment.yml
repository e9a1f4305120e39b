# The database whose changes `./dev cdc` copies.
name: tailrace-cdc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - postgresql=17

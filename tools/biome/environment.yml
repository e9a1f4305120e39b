# The linter of the status page's JavaScript and CSS. Its rules are in daemon/status/biome.json.
name: tailrace-biome
channels:
  - conda-forge
  - nodefaults
dependencies:
  - biome=2.4.10

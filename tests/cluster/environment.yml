# A real S3 server, for the tests and the benchmark.
name: tailrace-cluster
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server=2025.01.20

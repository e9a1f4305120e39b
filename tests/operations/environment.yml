# Their own tools judge the deployment files.
name: tailrace-operations
channels:
  - conda-forge
  - nodefaults
dependencies:
  - docker-compose
  - kubernetes-client

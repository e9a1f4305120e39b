# Runs the Apache Kafka broker of the tests. The product and the demo need no JVM.
name: tailrace-broker
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - maven=3.9

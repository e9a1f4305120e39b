tailrace_library(config
  SOURCES
    kafka_config.cc machine.cc operator_config.cc pipeline_config.cc schema_config.cc secrets.cc sink_config.cc
    source_config.cc sync_config.cc yaml_node.cc
  PUBLIC tailrace_connectors tailrace_engine
  PRIVATE yaml-cpp::yaml-cpp)

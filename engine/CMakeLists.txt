add_subdirectory(sdk)
add_subdirectory(builtin)
add_subdirectory(python)

tailrace_library(engine
  SOURCES
    backpressure_watch.cc batch_loop.cc batch_metrics.cc committer.cc graph.cc hang_watch.cc
    owned_run.cc pipeline.cc recovery.cc seed.cc sharding.cc watermarks.cc
    checkpoint/checkpoint_log.cc checkpoint/history.cc checkpoint/local_state.cc
    checkpoint/reconcile.cc checkpoint/records.cc checkpoint/retention.cc
    checkpoint/schema_evolution.cc checkpoint/snapshotter.cc checkpoint/topology.cc
    flow/batch_control.cc flow/dataflow.cc flow/keyed_operator.cc flow/micro_batch.cc
    flow/operator_metrics.cc flow/operator_stage.cc flow/outlet.cc flow/source_gates.cc
    flow/source_stage.cc flow/source_times.cc flow/worker.cc
    handler/handler_calls.cc handler/handler_host.cc handler/handler_library.cc
    handler/handler_setup.cc
    inspect/checkpoint_report.cc inspect/key_lookup.cc inspect/state_reader.cc
    inspect/state_rows.cc inspect/verify.cc
    publish/following.cc publish/marker_check.cc publish/output_queue.cc publish/plan_runner.cc
    publish/publisher.cc publish/resumption.cc publish/retrying_task.cc publish/shard_feed.cc
    testing/memory_connectors.cc testing/test_driver.cc
  PUBLIC tailrace_state
  PRIVATE ${CMAKE_DL_LIBS})

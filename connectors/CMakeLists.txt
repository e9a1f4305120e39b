tailrace_library(connectors
  SOURCES
    aws/aws_sdk.cc aws/signing.cc
    file/avro_rows.cc
    file/byte_stream.cc file/console_sink.cc file/file_locator.cc file/file_pattern.cc
    file/file_reader.cc file/file_sink.cc file/file_source.cc file/parquet_rows.cc
    file/source_file.cc file/stream_filters.cc file/text_file.cc file/text_stream.cc
    file/watched_files.cc
    formats/avro.cc formats/avro_codecs.cc formats/avro_decoder.cc formats/avro_encoder.cc
    formats/avro_schema.cc formats/connect_types.cc formats/connect_wrapper.cc
    formats/avro_blocks.cc formats/avro_fields.cc formats/avro_input.cc formats/column_learner.cc
    formats/connect_decoders.cc formats/debezium_decoder.cc formats/framed_decoder.cc
    formats/json_rest.cc formats/json_types.cc formats/writer_schema.cc
    formats/csv_decoder.cc formats/csv_header.cc formats/csv_numbers.cc
    formats/csv_shape.cc formats/csv_tokenizer.cc formats/decimal_bytes.cc formats/decoder.cc
    formats/encoder.cc formats/flat_column.cc formats/flat_json.cc formats/inference.cc
    formats/json_decoder.cc formats/json_shape.cc formats/json_splitter.cc formats/members.cc
    formats/parquet_file.cc formats/parquet_reader.cc formats/typed_decoder.cc
    kafka/end_offsets.cc kafka/fetch_sizer.cc kafka/frame_sender.cc kafka/group_offsets.cc
    kafka/kafka_client.cc kafka/kafka_reader.cc kafka/kafka_shard_group.cc kafka/kafka_sink.cc
    kafka/kafka_source.cc kafka/marker_topic.cc kafka/placement.cc kafka/record_frames.cc
    kafka/registry_client.cc kafka/rights.cc kafka/schema_registry.cc kafka/start_offsets.cc
    kafka/subscription.cc kafka/topic_admin.cc kafka/topic_changes.cc kafka/topic_limits.cc
    kafka/kafka_shuffle.cc
    kafka/part_encoder.cc kafka/topic_search.cc kafka/transactional_sink.cc kafka/truncation.cc
    lake/table.cc lake/table_rows.cc
    lake/delta/delta_log.cc lake/delta/delta_progress.cc lake/delta/delta_protocol.cc
    lake/delta/delta_reader.cc lake/delta/delta_retention.cc lake/delta/delta_schema.cc
    lake/delta/delta_stats.cc lake/delta/delta_transforms.cc lake/delta/delta_upkeep.cc
    lake/delta/delta_vectors.cc lake/delta/delta_writer.cc
    lake/glue/glue_client.cc lake/glue/glue_sync.cc lake/glue/glue_table.cc
    lake/hudi/hudi_logs.cc
    lake/hudi/hudi_properties.cc lake/hudi/hudi_reader.cc lake/hudi/hudi_schema.cc
    lake/hudi/hudi_timeline.cc lake/hudi/hudi_writer.cc
    lake/iceberg/delete_files.cc lake/iceberg/delete_writer.cc lake/iceberg/position_deletes.cc
    lake/iceberg/catalog_commit.cc lake/iceberg/iceberg_manifests.cc lake/iceberg/iceberg_reader.cc
    lake/iceberg/iceberg_schema.cc lake/iceberg/iceberg_snapshot.cc lake/iceberg/iceberg_upkeep.cc
    lake/iceberg/iceberg_writer.cc lake/iceberg/manifest_schemas.cc lake/iceberg/manifest_values.cc
    lake/iceberg/metadata_files.cc lake/iceberg/name_mapping.cc lake/iceberg/partition_specs.cc
    lake/iceberg/rest_catalog.cc lake/iceberg/snapshot_retention.cc lake/iceberg/table_names.cc
    lake/iceberg/vended_credentials.cc
    lake/keyed/keyed_compaction.cc lake/keyed/keyed_rules.cc lake/keyed/keyed_sink.cc
    lake/keyed/live_rows.cc lake/keyed/row_sorter.cc lake/keyed/sorted_writer.cc
    lake/keyed/keyed_rollback.cc lake/keyed/table_keys.cc
    lake/model/deleted_rows.cc lake/model/keyed_properties.cc lake/model/row_ids.cc
    lake/model/avro_name.cc lake/model/columns.cc lake/model/data_files.cc
    lake/model/hadoop_files.cc lake/model/instants.cc lake/model/partition_paths.cc
    lake/model/paths.cc lake/model/table_folders.cc lake/model/table_model.cc
    lake/model/transforms.cc lake/model/values.cc
    lake/parquet/footer.cc lake/parquet/footer_match.cc lake/parquet/arrow_columns.cc lake/parquet/parquet_writer.cc
    lake/routed/routed_sink.cc lake/routed/routed_syncs.cc lake/routed/rows_by_table.cc
    lake/routed/table_routes.cc
    lake/source/backfill_source.cc lake/source/feed_reader.cc lake/source/table_feed.cc
    lake/source/table_source.cc
    lake/sink/compaction.cc lake/sink/delivery_committer.cc lake/sink/field_ids.cc
    lake/sink/file_descriptions.cc lake/sink/instructions.cc
    lake/sink/partitioned_writer.cc lake/sink/replaced_file_cleaner.cc lake/sink/retired_record.cc
    lake/sink/schema_evolution.cc lake/sink/sink_columns.cc lake/sink/sink_table.cc
    lake/sink/append_rollback.cc lake/sink/savepoints.cc lake/sink/table_markers.cc lake/sink/table_sink.cc
    lake/sync/file_fit.cc lake/sync/hudi_mirror.cc lake/sync/missing_files.cc
    lake/sync/overwrite_guard.cc
    lake/sync/partition_values.cc lake/sync/schema_fingerprint.cc lake/sync/sync_metadata.cc
    lake/sync/table_sync.cc lake/sync/target_files.cc lake/sync/translation.cc
    protobuf/proto_decoder.cc protobuf/proto_encoder.cc protobuf/proto_file.cc
    protobuf/proto_text.cc protobuf/proto_types.cc protobuf/wire_fields.cc
    storage/any_storage.cc storage/local_storage.cc storage/object_storage.cc storage/staged_file.cc
    storage/azure/azure_client.cc storage/azure/containers.cc storage/azure/transport.cc
    storage/gcs/gcs_client.cc storage/objects/leases.cc storage/objects/object_client.cc
    storage/s3/s3_client.cc
    web/http_call.cc web/oauth.cc web/percent_encoding.cc
  PUBLIC tailrace_common roaring::roaring
  PRIVATE
    Arrow::arrow_shared Boost::headers CURL::libcurl Parquet::parquet_shared simdjson::simdjson
    Azure::azure-identity Azure::azure-storage-blobs google-cloud-cpp::storage
    aws-cpp-sdk-core aws-cpp-sdk-s3 ICU::uc protobuf::libprotobuf Snappy::snappy ZLIB::ZLIB
    ${ICONV_LIBRARY} ${RDKAFKA_LIBRARY})

# With its null checks, GCC cannot compile Abseil's hash tables. They must also keep the layout that
# they have in the libraries, which are not sanitized.
if(TAILRACE_SANITIZE)
  file(GLOB uses_abseil protobuf/*.cc storage/gcs/*.cc)
  set_source_files_properties(${uses_abseil} PROPERTIES COMPILE_OPTIONS
    "-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute;-DNDEBUG_SANITIZER")
endif()

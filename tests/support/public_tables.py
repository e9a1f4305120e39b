"""What is known of the public tables, which Spark and other engines wrote."""

ROW_COUNTS = {
    "delta/app-txn-checkpoint": 22,
    "delta/basic-decimal-table": 4,
    "delta/basic-with-inserts-deletes-checkpoint": 41,
    "delta/basic_partitioned": 6,
    "delta/data-reader-timestamp_ntz": 9,
    "delta/delta-0.8.0-special-partition": 2,
    "delta/kernel-timestamp-int96": 5,
    "delta/multi-part-checkpoint": 31,
    "delta/simple_table": 3,
    "delta/table-with-columnmapping-mode-name": 6,
    "delta/table-with-dv-small": 8,
    "delta/v2-checkpoint-parquet": 10,
    "hudi/v6_complexkeygen_hivestyle": 4,
    "hudi/v6_empty": 0,
    "hudi/v6_nonpartitioned": 4,
    "hudi/v6_simplekeygen_hivestyle_no_metafields": 4,
    "hudi/v6_simplekeygen_nonhivestyle_overwritetable": 1,
    "hudi/v6_timebasedkeygen_nonhivestyle": 4,
    "hudi/v8_complexkeygen_hivestyle": 4,
    "hudi/v9_txns_simple_overwrite": 3,
    "iceberg/hive_partitioned_table": 6,
    "iceberg/is_null_is_not_null": 8,
    "iceberg/lineitem_iceberg": 51_793,
    "iceberg/merch_v1": 4,
    "iceberg/name_mapping": 10_000,
    "iceberg/null_stats": 9,
    "iceberg/partition_decimal_bigint": 10,
    "iceberg/partition_integer": 2,
    "iceberg/partition_timestamptz": 2,
    "iceberg/uuid": 10,
}
REFUSED_SOURCES = {
    "hudi/v6_nonpartitioned_rollback": "Hudi log file",
    "hudi/v6_trips_8i3d": "Hudi log file",
    "iceberg/equality_deletes": "equality delete",
}
REFUSED_TARGETS = {
    ("delta/data-reader-timestamp_ntz", "hudi"): "a timestamp without a zone",
    ("delta/table-with-columnmapping-mode-name", "hudi"): "Hudi's maps have string keys only",
    ("iceberg/uuid", "delta"): "uuid",
}

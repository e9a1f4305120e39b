# A PostgreSQL table's changes, from Debezium, as a history and as a current copy.
name: shop
checkpoint: checkpoint

sources:
  changes:
    kafka: {brokers: "localhost:9092", topic: shop.public.orders}
    envelope: debezium
    schema:
      id: int64
      status: string
      total: "decimal(10,2)"
      op: {type: string, from: change}
      changed_at: {type: timestamp, from: change, path: source.ts_ms, unit: ms}

sinks:
  history:
    input: changes
    table: {path: warehouse/order_changes, format: iceberg, targets: [delta, hudi]}
  current:
    input: changes
    table: {path: warehouse/orders, format: iceberg, targets: [delta, hudi], primary_key: id}

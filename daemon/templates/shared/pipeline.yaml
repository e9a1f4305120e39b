# yaml-language-server: $schema=@TAILRACE@/share/tailrace/pipeline.schema.json
name: payments
checkpoint: checkpoint          # A run goes on from here. Delete it to start over.

sources:
  payments:
    file: {path: input}
    # kafka: {brokers: "localhost:9092", topic: payments}
    schema: {user: string, amount: int64}

operators:
  totals:
    input: payments
    key: user
    time: processing
    handler: @HANDLER@
    params: {forget_after: 1h}

sinks:
  out:
    input: totals
    console: {}
    # table: {path: warehouse/totals, format: delta, targets: [iceberg, hudi]}

name: payments
checkpoint: /var/lib/tailrace/checkpoint
http_token: ${TAILRACE_TOKEN}

sources:
  payments:
    kafka:
      brokers: ${KAFKA_BROKERS}
      topic: payments
    schema: {user: string, amount: int64}

operators:
  totals:
    input: payments
    key: user
    handler: {library: libexamples.so, name: totals}
    params: {column: amount}

sinks:
  lake:
    input: totals
    table: {path: /var/lib/tailrace/totals, format: delta, targets: [iceberg, hudi]}

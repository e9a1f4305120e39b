cases:
  alerts on the payment that passes the limit:
    - send: {limits: [{card: c1, limit: 100}]}
    - send:
        payments:
          - {card: c1, payment_id: p1, amount: 60, paid_at: "2024-05-01T12:00:00Z"}
          - {card: c1, payment_id: p2, amount: 40.01, paid_at: "2024-05-01T12:09:59Z"}
          - {card: c1, payment_id: p3, amount: 50, paid_at: "2024-05-01T12:10:00Z"}
    - expect:
        alerts: [{payment_id: p2, spent: 100.01, limit: 100}]
        audit: [{spent: 60}, {spent: 100.01}, {spent: 90.01, is_over: false}]

  falls back to the default when a limit is deleted:
    - send: {limits: [{card: c1, limit: 100}]}
    - delete: {limits: [{card: c1}]}
    - send: {payments: [{card: c1, amount: 500, paid_at: "2024-05-01T12:00:00Z"}]}
    - expect: {alerts: [], audit: [{limit: 1000}]}

  forgets a payment once it can count no more:
    - send: {payments: [{card: c1, amount: 5, paid_at: "2024-05-01T12:00:00Z"}]}
    - watermark: 2024-05-01T12:09:59Z
    - state: {velocity.spent_at: [{key: {card: c1}, value: 5}]}
    - watermark: 2024-05-01T12:10:00Z
    - state: {velocity.spent_at: []}
    - timers: {velocity: []}

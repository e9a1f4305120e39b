cases:
  drops a repeat for seven days:
    - send:
        events:
          - &paid {event_id: e1, order_id: o1, status: PAID, price: 9.99, quantity: 3, occurred_at: 2024-05-01}
          - *paid
    - expect: {lake: [{event_id: e1, status: paid, total: 29.97}]}
    - restart
    - advance: 6d
    - send: {events: [*paid]}
    - expect: {lake: []}
    - advance: 1d
    - state: {unique.passed: []}

  leaves test orders out:
    - send: {events: [{event_id: e1, order_id: test-1, occurred_at: 2024-05-01}]}
    - expect: {lake: []}

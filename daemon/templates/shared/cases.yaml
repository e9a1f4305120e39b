pipeline: pipeline.yaml

cases:
  adds up each user's payments:
    - send:
        payments:
          - {user: u1, amount: 30}
          - {user: u2, amount: 5}
          - {user: u1, amount: 12}
    - expect:
        out:
          - {user: u1, count: 1, sum: 30}
          - {user: u2, count: 1, sum: 5}
          - {user: u1, count: 2, sum: 42}

  keeps a total across a restart, and forgets it after an hour of silence:
    - send: {payments: [{user: u1, amount: 30}]}
    - restart
    - advance: 59m
    - state: {totals.total: [{key: {user: u1}, value: {sum: 30}}]}
    - advance: 1m
    - state: {totals.total: []}

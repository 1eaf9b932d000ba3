policies:
  - name: checkout
    rate: 500/s

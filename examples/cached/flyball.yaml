policies:
  - name: prices
    rate: 6/m
    burst: 2

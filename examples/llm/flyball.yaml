policies:
  - name: requests
    rate: 5/m
    burst: 5
    key: header:X-Api-Key
    scope: instance
  - name: tokens
    rate: 1000/m
    burst: 1000
    key: header:X-Api-Key
    scope: instance

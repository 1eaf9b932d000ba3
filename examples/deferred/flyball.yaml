policies:
  - name: mail
    rate: 12/m
    burst: 4

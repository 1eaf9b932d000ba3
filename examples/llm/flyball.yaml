policies:
  - name: model
    adapt: {first_token: 700ms}
    scope: instance
  - name: requests
    rate: 5/m
    key: bearer
    scope: instance
  - name: tokens
    rate: 1000/m
    key: bearer
    scope: instance
    cost: llm_tokens

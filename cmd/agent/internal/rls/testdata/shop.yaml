# The windows are a year long, so that no test meets the end of one.
domain: shop
descriptors:
  - key: user
    rate_limit: &two {unit: year, requests_per_unit: 2}
    detailed_metric: true
    descriptors:
      - key: path
        rate_limit: {unit: YEAR, requests_per_unit: 3}
  - key: user
    value: s3cret
    rate_limit: {unlimited: true}
  - key: user
    value: banned
    rate_limit: {unit: year, requests_per_unit: 0}
  - key: user
    value: listed
  - key: file
    value: docs/*
    rate_limit: *two
  - key: file
    value: "*/v*.zip"
    share_threshold: true
    rate_limit: {unit: year, requests_per_unit: 5}
  - key: file
    value: docs/index
    rate_limit: {unit: year, requests_per_unit: 7}
  - key: file
    value:
    rate_limit: {unit: year, requests_per_unit: 9}
    descriptors:
  - key: trial
    shadow_mode: true
    rate_limit: {unit: year, requests_per_unit: 1}
  - key: model
    quota_mode: true
    metadata: {pool: {names: [a, b], weight: 0.5}}
    rate_limit: {unit: year, requests_per_unit: 1}
  - key: tokens
    rate_limit: {unit: year, requests_per_unit: 100, name: standard}
  - key: plan
    value: gold
    rate_limit: {unit: year, requests_per_unit: 500, replaces: [{name: standard}]}
  - key: plan
    value: staff
    rate_limit: {unlimited: true, replaces: [{name: standard}]}

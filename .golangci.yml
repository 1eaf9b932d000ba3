version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      # An import may only point down the table in docs/architecture.md.
      rules:
        # The three lowest layers name all that they import, so that no I/O gets in.
        limiter:
          files: ["${config-path}/limiter/**", "!$test"]
          list-mode: strict
          allow: [
            cmp, container/list, crypto/sha256, errors, fmt, hash/maphash, maps, math, slices, strconv, strings, sync, time,
            github.com/flyball/flyball/limiter,
          ]
        policy:
          files: ["${config-path}/policy/**", "!$test"]
          list-mode: strict
          allow: [
            bytes, cmp, encoding/json, errors, fmt, maps, math, net/netip, slices, strconv, strings, time, unicode,
            github.com/flyball/flyball/internal/text,
            github.com/flyball/flyball/internal/strictyaml,
            github.com/flyball/flyball/limiter,
          ]
        wire:
          files: ["${config-path}/internal/wire/**", "!$test"]
          list-mode: strict
          allow: [
            bytes, cmp, encoding/json, errors, fmt, maps, math, net/netip, slices, strings, time, unicode,
            github.com/flyball/flyball/internal/strictyaml,
            github.com/flyball/flyball/limiter,
            github.com/flyball/flyball/policy,
          ]
        adaptive:
          files: ["${config-path}/adaptive/**", "${config-path}/internal/planning/**", "${config-path}/internal/reason/**", "!$test"]
          list-mode: strict
          allow: [
            cmp, errors, fmt, maps, math, reflect, slices, strconv, strings, time,
            github.com/flyball/flyball/internal/text,
            github.com/flyball/flyball/internal/reason,
            github.com/flyball/flyball/internal/wire,
            github.com/flyball/flyball/limiter,
            github.com/flyball/flyball/policy,
          ]
        text:
          files: ["${config-path}/internal/text/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        promql:
          files: ["$all", "!${config-path}/signals/**", "!${config-path}/cmd/controller/**", "!${config-path}/bench/**", "!$test"]
          deny:
            - {pkg: github.com/prometheus/prometheus, desc: only the controller links the PromQL parser}
            - {pkg: github.com/flyball/flyball/signals, desc: only the controller links the PromQL parser}
        # The others name the packages of this module that they may import.
        etcdstore:
          files: ["${config-path}/store/etcdstore/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/adaptive
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
          deny:
            - &above {pkg: github.com/flyball/flyball/, desc: imports point down}
            - &redis {pkg: github.com/redis, desc: only store/redisstore links Redis}
            - &server {pkg: go.etcd.io/etcd/server, desc: only the controller links the etcd server}
        redisstore:
          files: ["${config-path}/store/redisstore/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/adaptive
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
          deny:
            - *above
            - &etcd {pkg: go.etcd.io, desc: etcd is reached through store/etcdstore}
        signals:
          files: ["${config-path}/signals/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/adaptive
            - github.com/flyball/flyball/internal/planning
            - github.com/flyball/flyball/internal/promapi
            - github.com/flyball/flyball/internal/quantile
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
          deny:
            - *above
            - *etcd
            - *redis
        watch:
          files: ["${config-path}/watch/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/adaptive
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
            - github.com/flyball/flyball/store/etcdstore
          deny:
            - *above
            - *redis
            - *server
        agent:
          files: ["${config-path}/agent/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/adaptive
            - github.com/flyball/flyball/internal/topkeys
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
            - github.com/flyball/flyball/store/etcdstore
            - github.com/flyball/flyball/watch
          deny:
            - *above
            - *redis
            - *server
        transports:
          files: ["${config-path}/agent/httplimit/**", "${config-path}/agent/grpclimit/**", "${config-path}/agent/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/agent$
            - github.com/flyball/flyball/agent/internal
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
          deny:
            - *above
            - *etcd
            - *redis
        redislimit:
          files: ["${config-path}/agent/redislimit/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/agent$
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
            - github.com/flyball/flyball/store/redisstore
          deny:
            - *above
            - *etcd
        sim:
          files: ["${config-path}/sim/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/adaptive
            - github.com/flyball/flyball/internal/planning
            - github.com/flyball/flyball/internal/promapi
            - github.com/flyball/flyball/internal/quantile
            - github.com/flyball/flyball/internal/reason
            - github.com/flyball/flyball/internal/strictyaml
            - github.com/flyball/flyball/internal/wire
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
            - github.com/flyball/flyball/sim
          deny:
            - *above
            - *etcd
            - *redis
        shared:
          files: ["${config-path}/internal/quantile/**", "${config-path}/internal/strictyaml/**", "${config-path}/internal/topkeys/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/flyball/flyball/policy
          deny:
            - *above
            - *etcd
            - *redis
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
run:
  allow-serial-runners: true

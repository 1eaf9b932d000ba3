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
      # An import may only point down the table in docs/architecture.md. Each layer names what it may
      # import of this module. The programs may import anything, and Go keeps them out of each other.
      rules:
        # internal/ imports nothing above it, but for the packages that work on policies.
        internal:
          files: ["${config-path}/internal/**", "!${config-path}/internal/{handle,wire,planning,policyset}/**", "!$test"]
          list-mode: lax
          allow: [&internal github.com/flyball/flyball/internal]
          deny: &above [{pkg: github.com/flyball/flyball/, desc: imports point down}]
        limiter:
          files: ["${config-path}/limiter/**", "!$test"]
          list-mode: lax
          allow: [*internal, &limiter github.com/flyball/flyball/limiter]
          deny: *above
        policy:
          files: ["${config-path}/{policy,internal/{handle,wire,planning,policyset},adaptive}/**", "!$test"]
          list-mode: lax
          allow: [*internal, *limiter, &policy github.com/flyball/flyball/policy]
          deny: *above
        stores:
          files: ["${config-path}/{store,signals}/**", "!$test"]
          list-mode: lax
          allow: [*internal, *limiter, *policy, &adaptive github.com/flyball/flyball/adaptive]
          deny: *above
        watch:
          files: ["${config-path}/watch/**", "!$test"]
          list-mode: lax
          allow: [*internal, *limiter, *policy, *adaptive, github.com/flyball/flyball/store/etcdstore]
          deny: *above
        agent:
          files: ["${config-path}/agent/**", "!$test"]
          list-mode: lax
          allow: [
            *internal, *limiter, *policy, *adaptive,
            github.com/flyball/flyball/store, github.com/flyball/flyball/watch, github.com/flyball/flyball/agent,
          ]
          deny: *above
        sim:
          files: ["${config-path}/sim/**", "!$test"]
          list-mode: lax
          allow: [*internal, *limiter, *policy, *adaptive, github.com/flyball/flyball/sim]
          deny: *above
        # The packages that decide name all that they import, so that no I/O gets in.
        pure:
          files: ["${config-path}/{limiter,policy,adaptive,agent/internal/outbound,internal/{builtin,ends,keyid,ledger,planning,rate,reason,spell,text,verdict,wire}}/**", "!$test"]
          list-mode: strict
          allow: [
            bytes, cmp, container, crypto/sha256, encoding/binary, encoding/hex, encoding/json, errors, fmt, hash/maphash, iter, maps, math, net/netip, reflect,
            slices, strconv, strings, sync, time, unicode, github.com/flyball/flyball/,
          ]
        servers:
          files: ["$all", "!${config-path}/{store,cmd,bench,internal/testserver}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: go.etcd.io, desc: etcd is reached through store/etcdstore}
            - {pkg: github.com/redis, desc: Redis is reached through store/redisstore}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
run:
  allow-serial-runners: true

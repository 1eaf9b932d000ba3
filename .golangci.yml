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
        limiter:
          files: ["**/limiter/**", "!$test"]
          allow: [$gostd, github.com/flyball/flyball/limiter]
          deny:
            - {pkg: net, desc: the limiter does no I/O}
        policy:
          files: ["**/policy/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - go.yaml.in/yaml/v3
            - golang.org/x/text
            - github.com/flyball/flyball/internal/strictyaml
            - github.com/flyball/flyball/limiter
          deny:
            - {pkg: net$, desc: policies know no network}
            - {pkg: net/http, desc: policies know no network}
        adaptive:
          files: ["**/adaptive/**", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - errors
            - fmt
            - maps
            - math
            - slices
            - strconv
            - strings
            - time
            - github.com/flyball/flyball/limiter
            - github.com/flyball/flyball/policy
        below-agent:
          files: ["**/store/**", "**/signals/**", "**/watch/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/flyball/flyball/agent, desc: imports point down}
            - {pkg: github.com/flyball/flyball/sim, desc: imports point down}
            - {pkg: go.etcd.io/etcd/server, desc: only the controller links the etcd server}
        agent:
          files: ["**/agent/*.go", "!**/cmd/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/redis, desc: only agent/redislimit links Redis}
            - {pkg: github.com/flyball/flyball/agent/, desc: imports point down}
            - {pkg: github.com/flyball/flyball/sim, desc: imports point down}
            - {pkg: github.com/flyball/flyball/store/redisstore, desc: only agent/redislimit links Redis}
            - {pkg: go.etcd.io/etcd/server, desc: only the controller links the etcd server}
        sim:
          files: ["**/sim/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/redis, desc: the simulator runs on virtual time}
            - {pkg: go.etcd.io, desc: the simulator runs on virtual time}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
run:
  allow-serial-runners: true

# These rules assume one cluster to a Prometheus. With several, add a label that tells them apart to each
# `by` and `on`, and group the bare `min` and `max` by it. Test with: promtool test rules alerts_test.yaml
groups:
  - name: flyball
    rules:
      - alert: FlyballNoLeader
        expr: max(flyball_controller_leader) == 0 or max(flyball_agent_controller_present) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No controller leads, so limits are not adapting."
          runbook: "Start a controller, or read its log for errors from etcd. Agents hold their limits for 2 minutes, then ease to each policy's own rate, or to none."

      - alert: FlyballControllerCutOff
        expr: flyball_controller_etcd_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The controller at {{ $labels.instance }} cannot reach etcd."
          runbook: "Run `etcdctl endpoint health`, and check the controller's certificate and password. Requests are unaffected."

      - alert: FlyballPublishFailing
        expr: rate(flyball_controller_tick_failures_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The controller at {{ $labels.instance }} cannot publish its settings."
          runbook: "Look for `could not publish` in its log. Check etcd's permissions, and `etcdctl alarm list` for a full database."

      - alert: FlyballPolicyFileRefused
        expr: flyball_controller_config_ok == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The controller at {{ $labels.instance }} refused a policy file."
          runbook: "`controller status` names the file. Run `controller check` on it, and fix what that names. Its old policies stay in force, but a controller that has only that file would not restart."

      - alert: FlyballPolicyFilesDiffer
        expr: flyball_controller_config_differs == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The controller at {{ $labels.instance }} has a policy file that is not in force."
          runbook: "Run `controller check --diff` on its file. Give it the published file, or send it SIGHUP while it leads to publish its own."

      - alert: FlyballSignalMissing
        expr: |
          max by (policy, signal) (flyball_controller_signal_missing) == 1
          and on (policy) flyball_controller_admitted_rate > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }} has traffic but no reading of {{ $labels.signal }}."
          runbook: "The console gives the cause. Check that Prometheus is up and scrapes the agents, then run `controller check --prometheus.url`."

      - alert: FlyballSignalOverTarget
        expr: max by (policy, signal) (flyball_controller_signal_reading > flyball_controller_signal_target)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.signal }} of {{ $labels.policy }} stays over its target."
          runbook: "Run `controller status`. For at_min, add capacity or lower min_rate. For not_load, look for a slow dependency or a bad release."

      - alert: FlyballTargetOutOfReach
        expr: max by (policy) (avg_over_time(flyball_guard_reason{reason="out_of_reach"}[2m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }} misses its p99 even with no queue."
          runbook: "Refusing would not help, and nor would replicas. Look for a slow dependency or a bad release, or raise the p99."

      - alert: FlyballRefusingHeavily
        expr: |
          sum by (policy) (rate(flyball_requests_refused_total[2m]))
          > sum by (policy) (rate(flyball_requests_admitted_total[2m])) / 9
          unless on (policy) flyball_keys
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }} refuses over a tenth of its requests."
          runbook: "The console says why. Add replicas if the service is full. If the limit is wrong, use `controller pin` or `controller shadow`."

      - alert: FlyballOverrideLingers
        expr: max by (policy) (flyball_controller_override_remaining_seconds)
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.policy }} has been overridden for 6 hours."
          runbook: "`controller status` says who did it and why. Put the limit in the policy file if it should stay, then run `controller unpin` or `unshadow`."

      - alert: FlyballAgentCutOff
        expr: flyball_agent_staleness_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} cannot reach etcd."
          runbook: "Check its network path and credentials. It keeps its last settings, and gets no new limit or override until it is back."

      - alert: FlyballAgentsBehind
        expr: min(flyball_controller_agents_behind) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some agents have not applied the latest policies or overrides."
          runbook: "`controller status` names them. Their logs say what they refused: an agent older than the controller may need an upgrade."

      - alert: FlyballAgentNotLimiting
        expr: flyball_agent_limiters_without_policy > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} admits everything for a name that has no policy."
          runbook: "Its log gives the name. Add that policy, or correct the name or the etcd prefix."

      - alert: FlyballKeysOverflowing
        expr: sum by (policy) (rate(flyball_requests_overflowed_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.policy }} has no room for new keys, so they share one allowance."
          runbook: "Raise max_keys if the users are real. If a client invents keys, limit it by ip as well."

      - alert: FlyballRedisDown
        expr: flyball_redis_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} cannot reach Redis."
          runbook: "Check Redis's health and latency. Until it is back, each policy's fallback decides."

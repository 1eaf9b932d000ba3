# Each fault begins at 10m, and its alert must be silent until the fault has lasted.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'flyball_agent_controller_present{instance="a"}', values: 1x9 0x30}
    alert_rule_test:
      - {alertname: FlyballNoLeader, eval_time: 10m}
      - alertname: FlyballNoLeader
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No controller leads, so limits are not adapting."
              runbook: "Start a controller, or read its log for errors from etcd. Agents hold their limits for 2 minutes, then ease to each policy's own rate, or to none."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_etcd_up{instance="a"}', values: 1x9 0x30}
    alert_rule_test:
      - {alertname: FlyballControllerCutOff, eval_time: 10m}
      - alertname: FlyballControllerCutOff
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The controller at a cannot reach etcd."
              runbook: "Run `etcdctl endpoint health`, and check the controller's certificate and password. Requests are unaffected."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_tick_failures_total{instance="a"}', values: 0x9 60+60x30}
    alert_rule_test:
      - {alertname: FlyballPublishFailing, eval_time: 14m}
      - alertname: FlyballPublishFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The controller at a cannot publish its settings."
              runbook: "Look for `could not publish` in its log. Check etcd's permissions, and `etcdctl alarm list` for a full database."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_config_ok{instance="a"}', values: 1x9 0x30}
    alert_rule_test:
      - {alertname: FlyballPolicyFileRefused, eval_time: 10m}
      - alertname: FlyballPolicyFileRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The controller at a refused a policy file."
              runbook: "`controller status` names the file. Run `controller check` on it, and fix what that names. Its old policies stay in force, but a controller that has only that file would not restart."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_config_differs{instance="a"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: FlyballPolicyFilesDiffer, eval_time: 14m}
      - alertname: FlyballPolicyFilesDiffer
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The controller at a has a policy file that is not in force."
              runbook: "Run `controller check --diff` on its file. Give it the published file, or send it SIGHUP while it leads to publish its own."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_signal_missing{policy="a", signal="p99"}', values: 0x9 1x30}
      - {series: 'flyball_controller_admitted_rate{policy="a"}', values: 5x40}
      - {series: 'flyball_controller_signal_missing{policy="idle", signal="p99"}', values: 1x40}
      - {series: 'flyball_controller_admitted_rate{policy="idle"}', values: 0x40}
    alert_rule_test:
      - {alertname: FlyballSignalMissing, eval_time: 13m}
      - alertname: FlyballSignalMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {policy: a, signal: p99, severity: warning}
            exp_annotations:
              summary: "a has traffic but no reading of p99."
              runbook: "The console gives the cause. Check that Prometheus is up and scrapes the agents, then run `controller check --prometheus.url`."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_signal_reading{policy="a", signal="p99"}', values: 0.1x9 0.5x30}
      - {series: 'flyball_controller_signal_target{policy="a", signal="p99"}', values: 0.2x40}
    alert_rule_test:
      - {alertname: FlyballSignalOverTarget, eval_time: 18m}
      - alertname: FlyballSignalOverTarget
        eval_time: 20m
        exp_alerts:
          - exp_labels: {policy: a, signal: p99, severity: critical}
            exp_annotations:
              summary: "p99 of a stays over its target."
              runbook: "Run `controller status`. For at_min, add capacity or lower min_rate. For not_load, look for a slow dependency or a bad release."

  - interval: 1m
    input_series:
      - {series: 'flyball_requests_refused_total{policy="a", reason="rate"}', values: 0x9 60+60x30}
      - {series: 'flyball_requests_admitted_total{policy="a"}', values: 0+120x40}
      - {series: 'flyball_requests_refused_total{policy="light", reason="rate"}', values: 0+10x40}
      - {series: 'flyball_requests_admitted_total{policy="light"}', values: 0+100x40}
      - {series: 'flyball_requests_refused_total{policy="per-user", reason="rate"}', values: 0+100x40}
      - {series: 'flyball_requests_admitted_total{policy="per-user"}', values: 0+100x40}
      - {series: 'flyball_keys{policy="per-user"}', values: 7x40}
    alert_rule_test:
      - {alertname: FlyballRefusingHeavily, eval_time: 19m}
      - alertname: FlyballRefusingHeavily
        eval_time: 21m
        exp_alerts:
          - exp_labels: {policy: a, severity: warning}
            exp_annotations:
              summary: "a refuses over a tenth of its requests."
              runbook: "The console says why. Add replicas if the service is full. If the limit is wrong, use `controller pin` or `controller shadow`."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_override_remaining_seconds{policy="a"}', values: _x10 86400-60x400}
    alert_rule_test:
      - {alertname: FlyballOverrideLingers, eval_time: 368m}
      - alertname: FlyballOverrideLingers
        eval_time: 370m
        exp_alerts:
          - exp_labels: {policy: a, severity: info}
            exp_annotations:
              summary: "a has been overridden for 6 hours."
              runbook: "`controller status` says who did it and why. Put the limit in the policy file if it should stay, then run `controller unpin` or `unshadow`."

  - interval: 1m
    input_series:
      - {series: 'flyball_agent_staleness_seconds{instance="a"}', values: 3x9 60+60x30}
    alert_rule_test:
      - {alertname: FlyballAgentCutOff, eval_time: 10m}
      - alertname: FlyballAgentCutOff
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The agent at a cannot reach etcd."
              runbook: "Check its network path and credentials. It keeps its last settings, and gets no new limit or override until it is back."

  - interval: 1m
    input_series:
      - {series: 'flyball_controller_agents_behind{instance="a"}', values: 0x9 2x30}
    alert_rule_test:
      - {alertname: FlyballAgentsBehind, eval_time: 13m}
      - alertname: FlyballAgentsBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Some agents have not applied the latest policies or overrides."
              runbook: "`controller status` names them. Their logs say what they refused: an agent older than the controller may need an upgrade."

  - interval: 1m
    input_series:
      - {series: 'flyball_agent_limiters_without_policy{instance="a"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: FlyballAgentNotLimiting, eval_time: 13m}
      - alertname: FlyballAgentNotLimiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The agent at a admits everything for a name that has no policy."
              runbook: "Its log gives the name. Add that policy, or correct the name or the etcd prefix."

  - interval: 1m
    input_series:
      - {series: 'flyball_requests_overflowed_total{policy="a"}', values: 0x9 60+60x30}
    alert_rule_test:
      - {alertname: FlyballKeysOverflowing, eval_time: 14m}
      - alertname: FlyballKeysOverflowing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {policy: a, severity: warning}
            exp_annotations:
              summary: "a has no room for new keys, so they share one allowance."
              runbook: "Raise max_keys if the users are real. If a client invents keys, limit it by ip as well."

  - interval: 1m
    input_series:
      - {series: 'flyball_redis_up{instance="a"}', values: 1x9 0x30}
    alert_rule_test:
      - {alertname: FlyballRedisDown, eval_time: 10m}
      - alertname: FlyballRedisDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The agent at a cannot reach Redis."
              runbook: "Check Redis's health and latency. Until it is back, each policy's fallback decides."

  - interval: 1m
    input_series:
      - {series: 'flyball_guard_reason{policy="a", reason="out_of_reach"}', values: 0x9 1x30}
      - {series: 'flyball_guard_reason{policy="b", reason="headroom"}', values: 1x40}
    alert_rule_test:
      - {alertname: FlyballTargetOutOfReach, eval_time: 19m}
      - alertname: FlyballTargetOutOfReach
        eval_time: 22m
        exp_alerts:
          - exp_labels: {policy: a, severity: warning}
            exp_annotations:
              summary: "a misses its p99 even with no queue."
              runbook: "Refusing would not help, and nor would replicas. Look for a slow dependency or a bad release, or raise the p99."

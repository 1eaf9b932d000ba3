global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: flyball-controller
    static_configs: [{targets: ["controller:9770"]}]
  - job_name: flyball-agent
    static_configs: [{targets: ["controller:9771"]}]
  - job_name: redis
    static_configs: [{targets: ["redis-exporter:9121"]}]

# A stack to try things on: a web server behind the agent's proxy, with everything that watches it.
name: flyball

x-flyball: &flyball
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  controller:
    <<: *flyball
    command:
      - controller
      - run
      - --config.file=/etc/flyball/flyball.yaml
      - --prometheus.url=http://prometheus:9090
      - --web.listen-address=:9770
    volumes:
      - ./policies:/etc/flyball:ro # a directory, so that an editor may replace the file
      - etcd:/var/lib/flyball
    ports:
      - 127.0.0.1:9770:9770 # the console
      - 127.0.0.1:8000:8000 # the agent's proxy

  agent:
    <<: *flyball
    # The controller's embedded etcd listens only on loopback, so the two share a network.
    network_mode: service:controller
    depends_on:
      controller: {condition: service_started, restart: true}
      redis: {condition: service_started}
    command:
      - agent
      - --etcd.endpoints=127.0.0.1:2379
      - --redis.url=redis://redis:6379
      - --web.listen-address=:9771
      - --proxy.listen-address=:8000
      - --proxy.upstream=http://web:80
      - --proxy.policy=web,per-user

  web:
    image: nginx:1.28-alpine

  redis:
    image: redis:8.2-alpine

  redis-exporter:
    image: oliver006/redis_exporter:v1.74.0
    environment: {REDIS_ADDR: "redis://redis:6379"}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment: # viewers only, and no default password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/flyball.yaml:ro
      - ./grafana-provider.yaml:/etc/grafana/provisioning/dashboards/flyball.yaml:ro
      - ../grafana:/etc/grafana/flyball:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  etcd:

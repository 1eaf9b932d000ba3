apiVersion: 1
providers:
  - name: flyball
    type: file
    options: {path: /etc/grafana/flyball}

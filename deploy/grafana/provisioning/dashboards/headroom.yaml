apiVersion: 1
providers:
  - name: headroom
    folder: Headroom
    type: file
    options:
      path: /var/lib/grafana/dashboards/headroom

global:
  scrape_interval: 30s
rule_files: [rules/*.yaml]
scrape_configs:
  - job_name: headroom
    honor_labels: true
    static_configs:
      - targets: ["aggregator:19411"]
  - job_name: headroom-exporter
    honor_labels: true
    static_configs:
      - targets: ["exporter:19410"]
        labels: {node: localhost}

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The dashboard and the alerts select this job by name. List every replica.
  - job_name: tollgate
    static_configs:
      - targets: ["gateway:9464"]

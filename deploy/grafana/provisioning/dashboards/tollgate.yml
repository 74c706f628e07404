apiVersion: 1
providers:
  - name: tollgate
    folder: Tollgate
    type: file
    options:
      path: /etc/grafana/dashboards

apiVersion: 1
datasources:
  - name: Prometheus
    uid: tollgate-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s
  - name: Ledger
    uid: tollgate-ledger
    type: grafana-postgresql-datasource
    url: postgres:5432
    user: tollgate_reports
    secureJsonData:
      password: $REPORT_PASSWORD
    jsonData:
      database: tollgate
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 5

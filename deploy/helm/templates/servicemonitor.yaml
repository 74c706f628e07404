{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tollgate.name" . }}
  labels: {{ merge (include "tollgate.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  # The alerts and dashboards expect the job tollgate.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "tollgate.labels" . | nindent 6 }}
  endpoints:
    - {port: metrics, interval: 15s}
{{- end }}

apiVersion: v1
kind: Service
metadata:
  name: {{ include "tollgate.name" . }}
  labels: {{- include "tollgate.labels" . | nindent 4 }}
spec:
  selector: {{- include "tollgate.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: metrics, port: 9464, targetPort: metrics}

apiVersion: v1
kind: Service
metadata:
  name: tailrace
  labels: {app.kubernetes.io/name: tailrace}
spec:
  clusterIP: None
  # Metrics matter most while a pod is not ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tailrace}
  ports: [{name: http, port: 9464, targetPort: http}]

fleet: production
credentials: {existingSecret: fleet-keys}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
hub:
  tls: {secretName: public-tls, caKey: "", serverName: shoal.example.com}
  accessSecret: access
  service: {type: LoadBalancer, annotations: {example.com/internal: "true"}}
networkPolicy: {metricsFrom: []}
agent:
  autoscaling: {enabled: true}

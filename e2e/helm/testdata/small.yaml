image: {repository: "localhost:5000/shoal", tag: "1"}
agent:
  replicas: 1
  minAgents: 1
  copies: 1
  resources: {requests: {memory: 256Mi}, limits: {memory: 256Mi}}
  disruptionBudget: {enabled: false}
hub:
  replicas: 1
  disruptionBudget: {enabled: false}
localCluster: {enabled: true}
networkPolicy: {enabled: false}

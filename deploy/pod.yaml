# A template for workers' pods. orch adds the name, labels, command, deadline and security settings.
apiVersion: v1
kind: Pod
spec:
  containers:
    - envFrom:
        - secretRef: {name: agent-keys}
      resources:
        requests: {cpu: "1", memory: 2Gi}
        limits: {memory: 4Gi}

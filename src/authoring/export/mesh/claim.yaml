---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: toolweir-ledger, namespace: {{namespace}} }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 5Gi } }

# The ledger in which the proxies share counters, history, approvals and the audit log, as written
# by `toolweir export`. Its secrets come from the Secret "toolweir" of its own namespace.
apiVersion: v1
kind: Service
metadata: { name: toolweir-ledger, namespace: "trading" }
spec:
  selector: { app.kubernetes.io/name: toolweir-ledger }
  ports: [{ name: http, appProtocol: http, port: 8470 }]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: toolweir-ledger, namespace: "trading" }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 5Gi } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: toolweir-ledger, namespace: "trading" }
spec:
  # SQLite has one writer. With PostgreSQL there may be more.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: toolweir-ledger }
  template:
    metadata:
      labels: { app.kubernetes.io/name: toolweir-ledger }
      # A changed config starts new pods. The ledger would reload it, but only once the kubelet has
      # updated the volume, and a replaced admin token should not wait for that.
      annotations: { toolweir/config-sha256: "5169dda8efa58660fabf709344859305eacc397a9ddae6ae20b576148c702539" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
      - name: ledger
        image: "registry.example/toolweir:1"
        args: [ledger]
        env:
        - { name: TOOLWEIR_LEDGER_LISTEN, value: "0.0.0.0:8470" }
        - { name: TOOLWEIR_LEDGER_CONFIG, value: /etc/toolweir/config.json }
        - { name: TOOLWEIR_LEDGER_DATABASE, value: /data/ledger.db }
        - name: TOOLWEIR_LEDGER_TOKEN
          valueFrom: { secretKeyRef: { name: toolweir, key: TOOLWEIR_LEDGER_TOKEN } }
        # TOOLWEIR_ADMIN_TOKEN and the webhook's settings, which no proxy is to see.
        envFrom: [{ secretRef: { name: toolweir-admin, optional: true } }]
        ports: [{ name: http, containerPort: 8470 }]
        readinessProbe:
          httpGet: { path: /healthz, port: http }
          periodSeconds: 2
        resources:
          requests: { cpu: 100m, memory: 64Mi }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts:
        - { name: config, mountPath: /etc/toolweir, readOnly: true }
        - { name: tmp, mountPath: /tmp }
        - { name: data, mountPath: /data }
      volumes:
      - { name: config, configMap: { name: toolweir-ledger } }
      - { name: tmp, emptyDir: {} }
      - { name: data, persistentVolumeClaim: { claimName: toolweir-ledger } }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: toolweir-ledger, namespace: "trading" }
data:
  config.json: |
    {
      "version": "1",
      "public_url": "https://mcp.example/mcp",
      "servers": {"broker": {"headers": {"authorization": "Bearer ${BROKER_TOKEN}"}}},
      "issuers": {
        "https://login.example": {"jwks_url": "https://login.example/jwks", "scopes": ["mcp"]}
      },
      "policies": {
        "research": {
          "default": "deny",
          "hide_denied": true,
          "tools": {"get_quote": {}, "run_preset_backtest_tool": {"rate_limit": "10/minute"}}
        },
        "trader": {
          "default": "deny",
          "hide_denied": true,
          "tools": {"get_quote": {}, "place_buy_order": {"action": "require_approval"}}
        }
      },
      "grants": {
        "research-agents": {
          "policy": "research",
          "spiffe_id": "spiffe://cluster.local/ns/research/sa/*"
        },
        "traders": {
          "policy": "trader",
          "jwt": {"audience": "https://mcp.example/mcp", "claims": {"groups": "traders"}}
        }
      }
    }

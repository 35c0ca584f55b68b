# The ledger in which the proxies share counters, history, approvals and the audit log, as written
# by `toolweir export`. Its secrets come from the Secret "toolweir" of its own namespace.
apiVersion: v1
kind: Service
metadata: { name: toolweir-ledger, namespace: {{ namespace }} }
spec:
  selector: { app.kubernetes.io/name: toolweir-ledger }
  ports: [{ name: http, appProtocol: http, port: {{ ledger_port }} }]
{% if not has_postgres %}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: toolweir-ledger, namespace: {{ namespace }} }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 5Gi } }
{% endif %}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: toolweir-ledger, namespace: {{ namespace }} }
spec:
  {% if has_postgres %}
  replicas: 2
  {% else %}
  # SQLite has one writer. With PostgreSQL there may be more.
  replicas: 1
  strategy: { type: Recreate }
  {% endif %}
  selector:
    matchLabels: { app.kubernetes.io/name: toolweir-ledger }
  template:
    metadata:
      labels: { app.kubernetes.io/name: toolweir-ledger }
      # A changed config starts new pods. The ledger would reload it, but only once the kubelet has
      # updated the volume, and a replaced admin token should not wait for that.
      annotations: { toolweir/config-sha256: {{ config_hash }} }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {% if pull_secret %}
      imagePullSecrets: [{ name: {{ pull_secret }} }]
      {% endif %}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
      - name: ledger
        image: {{ ledger_image }}
        args: [ledger]
        env:
        - { name: TOOLWEIR_LEDGER_LISTEN, value: "0.0.0.0:{{ ledger_port }}" }
        - { name: TOOLWEIR_LEDGER_CONFIG, value: /etc/toolweir/config.json }
        {% if has_postgres %}
        - name: TOOLWEIR_LEDGER_DATABASE
          valueFrom: { secretKeyRef: { name: toolweir, key: TOOLWEIR_LEDGER_DATABASE } }
        {% else %}
        - { name: TOOLWEIR_LEDGER_DATABASE, value: /data/ledger.db }
        {% endif %}
        - name: TOOLWEIR_LEDGER_TOKEN
          valueFrom: { secretKeyRef: { name: toolweir, key: TOOLWEIR_LEDGER_TOKEN } }
        {% if needs_secret %}
        - name: TOOLWEIR_SECRET
          valueFrom: { secretKeyRef: { name: toolweir, key: TOOLWEIR_SECRET } }
        {% endif %}
        # TOOLWEIR_ADMIN_TOKEN and the webhook's settings, which no proxy is to see.
        envFrom: [{ secretRef: { name: toolweir-admin, optional: true } }]
        ports: [{ name: http, containerPort: {{ ledger_port }} }]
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
        {% if not has_postgres %}
        - { name: data, mountPath: /data }
        {% endif %}
      volumes:
      - { name: config, configMap: { name: toolweir-ledger } }
      - { name: tmp, emptyDir: {} }
      {% if not has_postgres %}
      - { name: data, persistentVolumeClaim: { claimName: toolweir-ledger } }
      {% endif %}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: toolweir-ledger, namespace: {{ namespace }} }
data:
  config.json: |
    {{ config | indent(4) }}

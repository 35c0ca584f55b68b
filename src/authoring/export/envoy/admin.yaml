
# Metrics are at /stats/prometheus. Whoever reaches this port can stop Envoy: keep it on loopback.
admin:
  address: { socket_address: { address: 127.0.0.1, port_value: {{port}} } }

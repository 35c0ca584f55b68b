  # A request to the ledger is never retried, so one that is down must be taken out quickly.
  health_checks:
  - http_health_check: { path: /healthz }
    timeout: 2s
    interval: 1s
    no_traffic_interval: 1s
    unhealthy_threshold: 2
    healthy_threshold: 1
  common_lb_config: { healthy_panic_threshold: { value: 0 } }

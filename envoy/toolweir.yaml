# Toolweir's filter and its config, as written by `toolweir export envoy`.
#
# Envoy reloads this file when another is renamed over it, as `export` does. Requests and counters
# carry on. If the new config does not load, Envoy logs why and keeps the old one.
resources:
- "@type": type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig
  name: toolweir
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
    config:
      name: toolweir
      # If a VM fails, its requests get 503 until a new one has started.
      failure_policy: FAIL_RELOAD
      # With "hold_headers" below, not even the headers of a denied request reach the server.
      allow_on_headers_stop_iteration: true
      vm_config:
        # Filters with the same vm_id share their counters, across reloads too.
        vm_id: toolweir
        runtime: envoy.wasm.runtime.v8
        code: { local: { filename: "dist/toolweir-envoy.wasm" } }
        # Secrets come from Envoy's own environment.
        environment_variables: { host_env_keys: [] }
        # Older Envoys keep a VM, and its environment, when only the list above changes. They do
        # start a new VM when this value changes, so it repeats the names.
        configuration: { "@type": type.googleapis.com/google.protobuf.StringValue, value: "" }
      configuration:
        "@type": type.googleapis.com/google.protobuf.StringValue
        value: |
          {
            "version": "1",
            "description": "Trades in small limit orders, and buys at most 50,000 USD of stock a day.",
            "default": "deny",
            "hide": ["admin_*"],
            "tools": {
              "get_quote": {},
              "get_account_balance": {},
              "read_backtest": {},
              "run_preset_backtest_tool": {"rate_limit": "10/minute"},
              "place_buy_order, place_sell_order": {
                "allowed_args": ["symbol", "quantity", "order_type", "price"],
                "require": [
                  {
                    "conditions": [{"path": "args.order_type", "op": "eq", "value": "limit"}],
                    "on_deny": "Limit orders only."
                  },
                  {
                    "conditions": [{"path": "args.quantity", "op": "lte", "value": 100}],
                    "on_deny": "An order may be for at most 100 shares."
                  }
                ]
              },
              "place_buy_order": {
                "limits": [
                  {
                    "counter": "spend",
                    "window": "day",
                    "max": 50000,
                    "increment_from": ["args.quantity", "args.price"]
                  }
                ]
              }
            },
            "hold_headers": true,
            "audit_to": "filter_state",
            "endpoint_paths": ["/mcp", "/mcp/default"]
          }

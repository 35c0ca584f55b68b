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
      {% if hold_headers %}
      # With "hold_headers" below, not even the headers of a denied request reach the server.
      allow_on_headers_stop_iteration: true
      {% endif %}
      vm_config:
        # Filters with the same vm_id share their counters, across reloads too.
        vm_id: toolweir
        runtime: envoy.wasm.runtime.v8
        code: { local: { filename: {{ wasm }} } }
        # Secrets come from Envoy's own environment.
        environment_variables: { host_env_keys: {{ secrets }} }
        # Older Envoys keep a VM, and its environment, when only the list above changes. They do
        # start a new VM when this value changes, so it repeats the names.
        configuration: { "@type": type.googleapis.com/google.protobuf.StringValue, value: {{ secrets_text }} }
      configuration:
        "@type": type.googleapis.com/google.protobuf.StringValue
        value: |
          {{ config | indent(10) }}

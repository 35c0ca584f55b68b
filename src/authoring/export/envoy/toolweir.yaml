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
      {{hold}}
      vm_config:
        # Filters with the same vm_id share their counters, across reloads too.
        vm_id: toolweir
        runtime: envoy.wasm.runtime.v8
        code: { local: { filename: {{wasm}} } }
        # Secrets come from Envoy's own environment.
        environment_variables: { host_env_keys: [{{secrets}}] }
        # A VM reads its environment once. With the names here too, a change starts a new VM.
        configuration: { "@type": type.googleapis.com/google.protobuf.StringValue, value: {{secrets_text}} }
      configuration:
        "@type": type.googleapis.com/google.protobuf.StringValue
        value: |
          {{config}}

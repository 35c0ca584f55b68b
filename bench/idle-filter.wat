;; A proxy-wasm filter with the callbacks and host calls that Toolweir needs for a counted call, and
;; no work between them. What Envoy hands over lands at 4096; results go to the first 32 bytes.
(module
  (import "env" "proxy_get_current_time_nanoseconds" (func $time (param i32) (result i32)))
  (import "env" "proxy_get_header_map_pairs" (func $headers (param i32 i32 i32) (result i32)))
  (import "env" "proxy_get_buffer_bytes" (func $body (param i32 i32 i32 i32 i32) (result i32)))
  (import "env" "proxy_get_shared_data" (func $load (param i32 i32 i32 i32 i32) (result i32)))
  (import "env" "proxy_set_shared_data" (func $store (param i32 i32 i32 i32 i32) (result i32)))
  (import "env" "proxy_set_property" (func $set_property (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 8)
  (data (i32.const 100) "toolweir")

  (func (export "proxy_abi_version_0_2_1"))
  (func (export "_initialize"))
  (func (export "proxy_on_memory_allocate") (param i32) (result i32) (i32.const 4096))
  (func (export "proxy_on_context_create") (param i32 i32))

  (func (export "proxy_on_request_headers") (param i32 i32 i32) (result i32)
    (drop (call $headers (i32.const 0) (i32.const 8) (i32.const 12)))
    (drop (call $time (i32.const 0)))
    (i32.const 1))

  (func (export "proxy_on_request_body") (param i32) (param $size i32) (param $is_last i32) (result i32)
    (if (i32.eqz (local.get $is_last)) (then (return (i32.const 1))))
    (drop (call $body (i32.const 0) (i32.const 0) (local.get $size) (i32.const 8) (i32.const 12)))
    (drop (call $time (i32.const 0)))
    (drop (call $load (i32.const 100) (i32.const 8) (i32.const 8) (i32.const 12) (i32.const 16)))
    (drop (call $store (i32.const 100) (i32.const 8) (i32.const 4096) (i32.const 100) (i32.const 0)))
    (i32.const 0))

  (func (export "proxy_on_response_headers") (param i32 i32 i32) (result i32)
    (drop (call $headers (i32.const 2) (i32.const 8) (i32.const 12)))
    (i32.const 0))

  (func (export "proxy_on_response_body") (param i32 i32 i32) (result i32) (i32.const 0))

  ;; An audit line has about 450 bytes.
  (func (export "proxy_on_log") (param i32)
    (drop (call $time (i32.const 0)))
    (drop (call $set_property (i32.const 100) (i32.const 8) (i32.const 4096) (i32.const 450))))

  (func (export "proxy_on_done") (param i32) (result i32) (i32.const 1))
  (func (export "proxy_on_delete") (param i32)))

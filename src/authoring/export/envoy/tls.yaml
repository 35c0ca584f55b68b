transport_socket:
  name: tls
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
    sni: {{sni}}
    common_tls_context:
      tls_params: { tls_maximum_protocol_version: TLSv1_3 }
      validation_context:
        trusted_ca: { filename: {{ca_file}} }
        match_typed_subject_alt_names: [{ san_type: {{kind}}, matcher: { exact: {{host}} } }]

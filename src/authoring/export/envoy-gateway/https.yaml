- name: mcp
  protocol: HTTPS
  port: 443
  tls: { mode: Terminate, certificateRefs: [{ name: {{secret}} }] }

- matches:
  {{matches}}
  filters:
  - type: URLRewrite
    urlRewrite:
      hostname: {{host}}
      {{rewrite}}
  backendRefs: [{ name: {{service}}, port: {{port}} }]

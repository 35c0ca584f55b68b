- name: {{name}}
  issuer: {{issuer}}
  remoteJWKS: { uri: {{url}}, cacheDuration: 300s }
  extractFrom: { headers: [{ name: {{header}}, valuePrefix: "Bearer " }] }

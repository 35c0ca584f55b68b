- issuer: {{issuer}}
  jwksUri: {{url}}
  fromHeaders: [{ name: {{header}}, prefix: "Bearer " }]
  forwardOriginalToken: true

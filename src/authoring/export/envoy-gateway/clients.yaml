tls:
  clientValidation:
    # A caller with a token needs no certificate.
    mode: VerifyIfGiven
    caCertificateRefs: [{ name: {{secret}} }]

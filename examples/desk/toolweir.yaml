# One agent on two servers. Its token is example-desk-token, which is public.
version: "1"
servers:
  broker: { url: "http://127.0.0.1:3001/mcp" }
  mail: { url: "http://127.0.0.1:3001/mcp" }

policies:
  equities: equities.yaml
  mail:
    default: deny
    tools:
      send_mail:
        deny_if:
          - conditions: [{ path: memory.saw_private, op: exists }]
            on_deny: You have read private research, so you may send no mail.

grants:
  desk-agent:
    servers: { broker: equities, mail: mail }
    token_sha256: "e34eae51aad85aff8de66fdfd39c1a297d1f14d5db6781e9227c023ed9c9d0b4"

# The config from which istio/ and envoy-gateway/ are exported. docs/mesh.md has the commands.
version: "1"
public_url: https://mcp.example/mcp

servers:
  broker:
    headers: { authorization: "Bearer ${BROKER_TOKEN}" }

issuers:
  https://login.example: { jwks_url: https://login.example/jwks, scopes: [mcp] }

policies:
  research:
    default: deny
    hide_denied: true
    tools:
      get_quote: {}
      run_preset_backtest_tool: { rate_limit: 10/minute }
  trader:
    default: deny
    hide_denied: true
    tools:
      get_quote: {}
      place_buy_order: { action: require_approval }

grants:
  research-agents:
    policy: research
    spiffe_id: spiffe://cluster.local/ns/research/sa/*
  traders:
    policy: trader
    jwt: { audience: https://mcp.example/mcp, claims: { groups: traders } }

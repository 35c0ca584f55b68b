# A first step for an agent that is already at work: allow what it does today, and fence off the
# worst. Under `default: allow`, a tool that the server adds later is allowed too.
version: "1"
default: allow
hide: ["admin_*"]

all_tools:
  limits:
    - { counter: calls, window: minute, max: 120 }

tools:
  reset_backtest:
    action: deny
    reason: Results cannot be recovered.

  "place_*_order":
    deny_if:
      - conditions:
          - { path: args.quantity, op: gt, value: 1000 }
        on_deny: An order may be for at most 1,000 shares.
      # On trial: the audit log shows the calls that this would have denied.
      - mode: shadow
        conditions:
          - { path: args.order_type, op: neq, value: limit }

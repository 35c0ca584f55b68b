# What every desk of the firm must keep. A base forbids by name, so its default is allow.
version: "1"
default: allow
hide: [admin_*]

lists:
  holidays: { file: holidays.txt }
  restricted: { file: restricted.csv, column: Symbol }

tools:
  "*_order":
    deny_if:
      - conditions: [{ path: args.symbol, op: in, value_from: lists.restricted, ignore_case: true }]
        on_deny: Compliance has restricted this symbol.
  submit_order, place_*_order:
    require:
      - conditions:
          - path: now
            op: during
            value: { days: [mon-fri], from: "09:30", to: "16:00", zone: America/New_York, except: lists.holidays }
        on_deny: The exchange is closed.

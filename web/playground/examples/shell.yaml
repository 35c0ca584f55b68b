# A shell that runs a few commands, and no others.
version: "1"
default: deny

tools:
  run_command:
    allowed_args: [command, timeout]
    require:
      # Anchored, so nothing can be chained on.
      - conditions:
          - path: args.command
            op: regex
            value: '^(ls|make|git (status|push))$'
        on_deny: That command is not on the list.
      - conditions:
          - path: args.timeout
            op: lte
            value: 120
            default: 30
        on_deny: Two minutes at most.
    approve_if:
      - conditions:
          - path: args.command
            op: eq
            value: git push
        on_deny: A person checks every push.
    rate_limit: 12/minute

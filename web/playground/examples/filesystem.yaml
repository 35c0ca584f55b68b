# A coding agent, confined to one project.
version: "1"
default: deny

all_tools:
  require:
    - conditions:
        - path: args.path
          op: path_within
          value: /srv/project
      on_deny: Stay inside /srv/project.
  deny_if:
    - conditions:
        - path: args.path
          op: regex
          value: '(?i)(^|/)\.(env|git)\b'
      on_deny: Secrets and history are off limits.

tools:
  read_file, list_directory: {}

  write_file:
    rate_limit: 15/minute
    only_after:
      - tools: [read_file]
        within: 10m
        on_deny: Read something before you write.

  delete_file:
    action: require_approval

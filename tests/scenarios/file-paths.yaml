# A path that leaves its base may come back anywhere, so it is unknown.
config:
  version: "1"
  default: deny
  tools:
    read_relative: { deny_if: [{ conditions: [{ path: args.path, op: path_within, value: secrets }] }] }
    read_absolute: { deny_if: [{ conditions: [{ path: args.path, op: path_within, value: /secrets }] }] }
    read_shared: { require: [{ conditions: [{ path: args.path, op: path_within, value: ../shared }] }] }

scenarios:
  - name: a path that climbs out and back does not get past deny_if
    defaults: { call: read_relative }
    steps:
      - { args: { path: docs/a.md }, expect: allow }
      - { args: { path: docs/../secrets/key }, expect: deny }
      - expect: deny
        rule: /tools/read_relative/deny_if/0
        client: { says: cannot be told }
        each:
          - args: { path: ../app/secrets/key }
          - args: { path: docs/../../app/secrets/key }
          - args: { path: "C:/app/secrets/key" }
          - args: { path: "file:///app/secrets/key" }

  - name: nor does one that climbs above the root, which a server may join to its own folder
    steps:
      - { call: read_absolute, args: { path: /docs/a.md }, expect: allow }
      - { call: read_absolute, args: { path: /../app/secrets/key }, expect: deny }

  - name: a directory above the working one still holds the paths that climb just as far
    steps:
      - { call: read_shared, args: { path: ../shared/a.md }, expect: allow }
      - { call: read_shared, args: { path: ../../shared/a.md }, expect: deny }

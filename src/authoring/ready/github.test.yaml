policy: github.yaml
tests:
  - name: changes go to the agent's own branches, and never to a workflow
    steps:
      - { call: get_file_contents, args: { owner: acme, repo: app }, expect: allow }
      - { call: push_files, args: { branch: agent/fix-1, files: [{ path: src/a.rs }] }, expect: allow }
      - { call: push_files, args: { branch: main, files: [{ path: src/a.rs }] }, expect: deny }
      - { call: push_files, args: { branch: agent/../main, files: [{ path: src/a.rs }] }, expect: deny }
      - { call: push_files, args: { branch: agent/fix-1, files: [{ path: a }, { path: .github/workflows/ci.yml }] }, expect: deny }
      - { call: create_or_update_file, args: { branch: agent/fix-1, path: ./.github/CODEOWNERS }, expect: deny }

  - name: a person approves and merges
    steps:
      - { call: create_pull_request, args: { head: agent/fix-1, base: main }, expect: allow }
      - { call: pull_request_review_write, args: { method: create, event: COMMENT }, expect: allow }
      - { call: pull_request_review_write, args: { method: create, event: APPROVE }, expect: deny }
      - { call: merge_pull_request, expect: deny, rule: /default }

  - name: posts are limited, and secrets are not read
    steps:
      - { call: add_issue_comment, repeat: 60, expect: allow }
      - { call: issue_write, args: { method: create }, expect: deny }
      - { call: list_secret_scanning_alerts, expect: deny }
      - { call: create_gist, expect: deny, rule: /default }

policy: private-repositories.yaml
tests:
  - name: public work is free
    steps:
      - { call: get_file_contents, args: { repo: acme/sdk }, expect: allow }
      - { call: create_issue, args: { repo: acme/website }, expect: allow }
      - { call: delete_repository, expect: deny, rule: /default }

  - name: a private read stops public posts for an hour, in every session
    steps:
      - { call: list_issues, args: { repo: acme/payroll }, session: first, expect: allow }
      - { call: create_issue, args: { repo: acme/roadmap }, expect: allow }
      - advance: 59m
      - { call: add_issue_comment, args: { repo: acme/sdk }, session: second, expect: deny, says: private repository }
      - { call: create_issue, args: { repo: acme/sdk }, caller: someone-else, expect: allow }
      - advance: 2m
      - { call: create_issue, args: { repo: acme/sdk }, expect: allow }

  - name: a repository that is not listed counts against the caller both ways
    steps:
      - { call: get_file_contents, args: { repo: acme/new }, expect: allow }
      - { call: create_issue, args: { repo: acme/new }, expect: deny }
      - { call: create_issue, expect: deny }

# Nothing is posted publicly within an hour of reading a private repository.
#
# A call says which repository it is for, and not whether that is private, so this policy lists the
# public ones. Whatever it does not list counts as private when read, and whatever is not certainly
# one of our private ones counts as public when written to.
version: "1"
default: deny
tools:
  get_file_contents, list_issues: {}
  create_issue, add_issue_comment:
    not_after:
      - tools: [get_file_contents, list_issues]
        within: 1h
        where:
          - { path: args.repo, op: not_in, value: [acme/website, acme/sdk] }
        when:
          - { path: args.repo, op: not_in, value: [acme/payroll, acme/roadmap] }
        on_deny: You have read a private repository, so you cannot post in public yet.

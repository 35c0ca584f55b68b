# An approver must be in the list of every entry that matches a tool.
config:
  version: "1"
  default: deny
  tools:
    "close_*": { approval: { approvers: [dana] } }
    close_account: { action: require_approval, approval: { approvers: [eli] } }
    close_position: { action: require_approval, approval: { approvers: [dana, eli] } }
    close_order:
      not_after: [{ tools: [close_order], within: 1h, action: require_approval }]
      approval: { approvers: [eli] }

needs: [approvals]

scenarios:
  - name: a call that nobody could approve is denied, with the reason
    steps:
      - call: close_account
        expect: deny
        rule: /tools/close_account/action
        client: { says: no approver in common }
      - { call: close_position, expect: approve }

  - name: so is one that a history rule would put to a person
    steps:
      - { call: close_order, expect: allow }
      - call: close_order
        expect: deny
        rule: /tools/close_order/not_after/0
        client: { says: no approver in common }

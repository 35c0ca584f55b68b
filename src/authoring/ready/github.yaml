# For github/github-mcp-server at 64a49f3. Written from its tools' schemas, and never run against GitHub.
#
# An agent may read, discuss, and propose changes on branches whose names start with agent/. A person
# approves and merges. The token decides which repositories it reaches, and nothing here stops text
# from a private one being posted in a public one: give the token only one kind.
version: "1"
default: deny
tools:
  get_me, get_teams, get_team_members, search_users, search_orgs, search_repositories: {}
  get_file_contents, get_file_blame, get_repository_tree, search_code: {}
  get_commit, list_commits, search_commits, list_branches, get_tag, list_tags: {}
  get_latest_release, get_release_by_tag, list_releases: {}
  issue_read, list_issues, search_issues, list_issue_types, get_label, list_label: {}
  pull_request_read, list_pull_requests, search_pull_requests: {}
  get_discussion, get_discussion_comments, list_discussions, list_discussion_categories: {}
  actions_get, actions_list, get_job_logs: {}

  issue_write, create_issue, add_issue_comment, create_pull_request, update_pull_request:
    limits: &posts [{ counter: github_posts, window: hour, max: 60 }]
  add_comment_to_pending_review, add_reply_to_pull_request_comment:
    limits: *posts
  pull_request_review_write:
    limits: *posts
    require:
      - conditions: [{ path: args.event, op: in, value: [COMMENT, REQUEST_CHANGES], default: COMMENT }]
        on_deny: Only a person approves a pull request.

  create_branch, create_or_update_file, push_files:
    limits: [{ counter: github_pushes, window: hour, max: 60 }]
    require:
      - conditions: [{ path: args.branch, op: regex, value: '^agent/[\w-]+$' }]
        on_deny: Work on a branch called agent/NAME.
  create_or_update_file:
    allowed_args: [owner, repo, branch, path, content, message, sha]
    deny_if:
      - conditions: [&workflow { path: args.path, op: regex, value: '(?i)\.github|%' }]
        on_deny: &no_workflows A workflow runs with the repository's secrets, so .github cannot be changed.
  push_files:
    deny_if:
      - conditions: [{ <<: *workflow, path: "args.files[*].path" }]
        on_deny: *no_workflows

  delete_repository:
    action: deny
    reason: Only a person deletes a repository.
  get_secret_scanning_alert, list_secret_scanning_alerts:
    action: deny
    reason: An alert may hold the secret that was found.

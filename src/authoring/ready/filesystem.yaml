# For the filesystem server of modelcontextprotocol/servers, as released in 2026.8.31.
#
# The server keeps calls inside the folders that it was started with. This keeps them from the secrets
# in there, and from files that make other programs run code. It judges a path as written: a symbolic
# link can lead round it, and a listing still shows the names.
version: "1"
default: deny

all_tools:
  deny_if:
    - conditions:
        - any:
            - &secret
              path: args.path
              op: regex
              value: '(?i)(^|[/\\"''\s])(\.env|\.(ssh|aws|gnupg|kube|docker|git|netrc|npmrc|pypirc|git-credentials)([/\\"''\s.:]|$)|id_(rsa|ecdsa|ed25519))|\.(pem|key|p12|pfx)([/\\"''\s.:]|$)'
              default: ""
            - { <<: *secret, path: "args.paths[*]" }
            - { <<: *secret, path: args.source }
            - { <<: *secret, path: args.destination }
      on_deny: Keys, credentials and Git's own folder are off limits.

tools:
  read_file, read_text_file, read_media_file, read_multiple_files, get_file_info: {}
  list_directory, list_directory_with_sizes, directory_tree, search_files, list_allowed_directories: {}

  write_file, edit_file, create_directory, move_file:
    limits: [{ counter: filesystem_changes, window: minute, max: 60 }]
    deny_if:
      - conditions:
          - any:
              - &hidden { path: args.path, op: regex, value: '(^|[/\\"''\s])\.[^./\\]', default: "" }
              - { <<: *hidden, path: args.source }
              - { <<: *hidden, path: args.destination }
        on_deny: Hidden files and folders configure other programs, so they cannot be changed.

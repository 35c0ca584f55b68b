policy: filesystem.yaml
tests:
  - name: ordinary files are read and changed
    steps:
      - { call: list_allowed_directories, expect: allow }
      - { call: read_multiple_files, args: { paths: [/srv/app/.gitignore, /srv/app/keys.md] }, expect: allow }
      - { call: write_file, args: { path: ./src/main.rs, content: "" }, expect: allow }
      - { call: move_file, args: { source: /srv/app/a.txt, destination: /srv/app/b.txt }, expect: allow }

  - name: no argument reaches a secret
    steps:
      - { call: read_text_file, args: { path: /srv/app/.env.local }, expect: deny }
      - { call: read_text_file, args: { path: 'C:\app\.SSH\config' }, expect: deny }
      - { call: read_media_file, args: { path: /srv/app/tls.pem/. }, expect: deny }
      - { call: read_multiple_files, args: { paths: [/srv/app/a.txt, /srv/app/.git/config] }, expect: deny }
      - { call: move_file, args: { source: /srv/app/tls.key, destination: /srv/app/a.txt }, expect: deny }

  - name: hidden files cannot be changed
    steps:
      - { call: edit_file, args: { path: /home/me/.bashrc, edits: [] }, expect: deny, says: Hidden }
      - { call: move_file, args: { source: ci, destination: .github }, expect: deny, says: Hidden }

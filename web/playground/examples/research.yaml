# A research agent: it reads, and changes nothing.
version: "1"
default: deny
hide_denied: true

# Masked in every result, before the model reads it.
redact:
  - regex: '[\w.+-]+@[\w-]+\.[\w.]+'

tools:
  search_papers, read_paper: {}

  read_notes:
    require:
      - conditions:
          - path: caller.claims.team
            op: eq
            value: research
        on_deny: The notes are for the research team.

  fetch_page:
    require:
      - conditions:
          - path: args.url
            op: host_in
            value: [example.org, "*.example.org"]
        on_deny: That site is not on the list.
    # A URL could carry the notes out.
    not_after:
      - tools: [read_notes]
        within: 1h
        on_deny: No browsing after reading the notes.

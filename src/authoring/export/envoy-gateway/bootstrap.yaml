bootstrap:
  type: Merge
  value: |
    static_resources:
      clusters:
      {{cluster}}

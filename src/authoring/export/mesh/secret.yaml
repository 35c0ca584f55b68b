- name: {{name}}
  valueFrom: { secretKeyRef: { name: toolweir, key: {{name}} } }

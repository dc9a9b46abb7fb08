version: 5
hierarchy:
  - name: RBAC rules
    path: rbac.yaml

version: "2"
run:
  timeout: 15m
  build-tags: [cluster]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert, usetesting, wastedassign]
  settings:
    staticcheck:
      # The defaults, less QF1008: naming an embedded field often reads better.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
    usetesting:
      context-background: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

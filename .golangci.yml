version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert, usetesting, wastedassign]
  settings:
    usetesting:
      context-background: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

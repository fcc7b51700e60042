version: v2
modules:
  - path: .
    includes: [protocol, internal/peer]

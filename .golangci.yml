version: "2"

run:
  tests: true
  timeout: 10m
  build-tags: [interop]

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - nolintlint
    - revive
    - unconvert
  exclusions:
    presets:
      - std-error-handling
    rules:
      # These make responses for the runtime, which closes them.
      - path: relay/(call|reply)\.go
        linters: [bodyclose]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

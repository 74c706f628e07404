version: "2"

run:
  tests: true
  timeout: 10m
  build-tags: [interop]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      # Imports point down: each rule keeps its packages, and all below them, from importing the layer above.
      rules:
        below-api:
          files: ["${base-path}/{internal/config,internal/signin,workflow,runs,internal/attempt,internal/plain,internal/runplan,internal/sessions,internal/repos,internal/changes,internal/runstore,internal/routes,relay,runner,catalog,webhooks,billing,eventlog,tenants,workspace,agent}/**", "!$test"]
          deny: [{pkg: tollgate/api}]
        below-workflow:
          files: ["${base-path}/{runs,internal/attempt,internal/plain,internal/runplan,internal/sessions,internal/repos,internal/changes,internal/runstore,internal/routes,relay,runner,catalog,webhooks,billing,eventlog,tenants,workspace,agent}/**", "!$test"]
          deny: [{pkg: tollgate/workflow}]
        below-runs:
          files: ["${base-path}/{internal/attempt,internal/plain,internal/runplan,internal/sessions,internal/repos,internal/changes,internal/runstore,internal/routes,relay,runner,catalog,webhooks,billing,eventlog,tenants,workspace,agent}/**", "!$test"]
          deny: [{pkg: tollgate/runs}]
        below-attempt:
          files: ["${base-path}/{internal/runplan,internal/sessions,internal/repos,internal/changes,internal/runstore,internal/routes,relay,runner,catalog,webhooks,billing,eventlog,tenants,workspace,agent}/**", "!$test"]
          deny: [{pkg: tollgate/internal/attempt}]
        below-runplan:
          files: ["${base-path}/{internal/repos,internal/changes,internal/runstore,internal/routes,relay,runner,catalog,webhooks,billing,eventlog,tenants,workspace,agent}/**", "!$test"]
          deny: [{pkg: tollgate/internal/runplan}, {pkg: tollgate/internal/sessions}]
        below-runstore:
          files: ["${base-path}/{relay,runner,catalog,webhooks,billing,eventlog,tenants,workspace,agent}/**", "!$test"]
          deny: [{pkg: tollgate/internal/runstore}, {pkg: tollgate/internal/routes}]
        below-relay:
          files: ["${base-path}/{billing,eventlog,tenants,workspace,agent}/**", "!$test"]
          deny: [{pkg: tollgate/relay}, {pkg: tollgate/runner}, {pkg: tollgate/catalog}, {pkg: tollgate/webhooks}]
        below-billing:
          files: ["${base-path}/{agent}/**", "!$test"]
          deny: [{pkg: tollgate/billing}, {pkg: tollgate/eventlog}, {pkg: tollgate/tenants}, {pkg: tollgate/workspace}]
        no-database:
          files: ["${base-path}/internal/{attempt,cli,dialect,plain}/**", "${base-path}/api/**", "!$test", "!**/httpio/**"]
          deny: [{pkg: github.com/jackc/pgx}, {pkg: tollgate/internal/runstore}]
        no-execution:
          files: ["${base-path}/internal/{runstore,sessions}/**", "!$test"]
          deny: [{pkg: tollgate/runner}, {pkg: tollgate/relay}, {pkg: net/http}]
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

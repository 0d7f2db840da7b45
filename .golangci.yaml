version: "2"

run:
  build-tags: [integration, browser, aws]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        production:
          files: ["**/handler/*.go", "**/idempotency/*.go", "**/retry/*.go", "**/functions/**/*.go", "!$test"]
          deny:
            - { pkg: testing, desc: a function's binary links no test code }
            - { pkg: github.com/sqskit/sqskit/handlertest, desc: a function's binary links no test code }
            - { pkg: go.opentelemetry.io, desc: tracing is opt-in and lives in handlerotel }
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: { begin: false }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sqskit/sqskit]

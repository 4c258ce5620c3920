version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    misspell:
      ignore-rules: [rela] # ELF's relocations with addends
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # The examples free memory as they end, when there is nothing left to do about a failure.
      - path: docs/examples/
        linters: [errcheck]
        source: "defer .*Free"
      # Constants keep the kernel header's spelling, so that one search finds both sides.
      - path: kfd/internal/uapi/
        linters: [revive, staticcheck]
        text: "ALL_CAPS|underscores"
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

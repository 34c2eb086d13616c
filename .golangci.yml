version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        subprocesses:
          files: ["$all", "!$test", "!**/internal/proc/**", "!**/e2e/**", "!**/bench/**"]
          deny:
            - pkg: os/exec
              desc: start processes through internal/proc, which owns their environment, cancellation and reaping
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.StartProcess|syscall\.(ForkExec|StartProcess))$
          msg: start processes through internal/proc
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove and Fprint
    rules:
      - path: ^internal/proc/
        linters: [forbidigo]

formatters:
  enable: [gofmt, gci]
  settings:
    gci:
      # The module's name has no dot, so it must be told apart from the standard library.
      sections: [standard, default, prefix(orch)]
      custom-order: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

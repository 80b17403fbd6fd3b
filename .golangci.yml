version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, misspell, revive, unconvert, copyloopvar]
  settings:
    misspell:
      ignore-rules: [cancelled]
    errcheck:
      exclude-functions: [os.Remove, os.RemoveAll, golang.org/x/sys/unix.Close, syscall.Close]
    depguard:
      # Each rule lists all that a layer may import from paddock. Tests may look up.
      rules:
        base:
          list-mode: lax
          files: ["**/internal/{hint,printable,host,channel}/*.go", "!$test"]
          allow: [paddock/internal/hint]
          deny: &rest [{ pkg: paddock/, desc: a layer imports only those below it }]
        guest:
          list-mode: lax
          files: ["**/internal/guest/*.go", "!$test"]
          allow: [paddock/internal/channel]
          deny: *rest
        backend:
          list-mode: lax
          files: ["**/internal/backend/**/*.go", "**/internal/backend/*.go", "!$test"]
          allow: [paddock/internal/hint, paddock/internal/host, paddock/internal/channel, paddock/internal/guest, paddock/internal/backend]
          deny: *rest
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [paddock]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

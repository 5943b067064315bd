version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # Closing what was only read from, or is being given up, has no error worth handling.
      exclude-functions:
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (*os.File).Close
        - (*crypto/tls.Conn).Close
    gocyclo:
      min-complexity: 25
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/pvc-tether/pvc-tether
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

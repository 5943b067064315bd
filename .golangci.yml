version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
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
    # Neither program may import the other's packages, and what both use may import neither's.
    depguard:
      rules:
        not-the-plugin:
          files: ["**/cmd/webhook/**", "**/internal/server/**", "**/internal/kube/**", "**/internal/lifetime/**", "**/pkg/**"]
          deny:
            - pkg: github.com/pvc-tether/pvc-tether/internal/plugin
              desc: only kubectl tether may import this; move what both programs need to internal/kube
        not-the-server:
          files: ["**/cmd/kubectl-tether/**", "**/internal/plugin/**", "**/internal/kube/**", "**/internal/lifetime/**", "**/pkg/**"]
          deny:
            - pkg: github.com/pvc-tether/pvc-tether/internal/server
              desc: only the server may import this; move what both programs need to internal/kube
        pkg-stands-alone:
          files: ["**/pkg/**", "!$test"]
          deny:
            - pkg: github.com/pvc-tether/pvc-tether/internal
              desc: imports point from internal to pkg; give the package an interface of its own
        lifetime-has-no-client:
          files: ["**/internal/lifetime/**", "!$test"]
          deny:
            - pkg: github.com/pvc-tether/pvc-tether/internal/kube
              desc: the lifetime is given its facts, and knows neither clients nor stored formats
            - pkg: k8s.io/client-go
              desc: the lifetime is given its facts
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

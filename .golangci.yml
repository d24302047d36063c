version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - gosec
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # Imports run one way: cmd → server → auth, broker → tools → policy → internal.
    # Each rule lists the layers that its own layer may import.
    depguard:
      rules:
        cmd:
          files: ["${base-path}/cmd/**", "!$test"]
          deny:
            - {pkg: gatehouse/conformance, desc: the product does not import its checks}
        server:
          list-mode: lax
          files: ["${base-path}/server/**", "!$test"]
          allow: [gatehouse/server, gatehouse/auth, gatehouse/broker, gatehouse/tools, gatehouse/policy, gatehouse/internal]
          deny: &upwards
            - {pkg: gatehouse/, desc: "imports run one way: cmd → server → auth, broker → tools → policy → internal"}
        auth:
          list-mode: lax
          files: ["${base-path}/auth/**", "!$test"]
          allow: [gatehouse/auth, gatehouse/tools, gatehouse/policy, gatehouse/internal]
          deny: *upwards
        broker:
          list-mode: lax
          files: ["${base-path}/broker/**", "!$test"]
          allow: [gatehouse/broker, gatehouse/tools, gatehouse/policy, gatehouse/internal]
          deny: *upwards
        tools:
          list-mode: lax
          files: ["${base-path}/tools/**", "!$test"]
          allow: [gatehouse/tools, gatehouse/policy, gatehouse/internal]
          deny: *upwards
        policy:
          list-mode: lax
          files: ["${base-path}/policy/**", "!$test"]
          allow: [gatehouse/policy, gatehouse/internal]
          deny: *upwards
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          allow: [gatehouse/internal]
          deny: *upwards
    gosec:
      excludes:
        - G101 # names such as "secret_env" are taken for credentials
        - G104 # errcheck's job
        - G115 # every integer conversion
        - G117 # fields named like secrets: OAuth replies have them by specification
        - G124 # cookies are Secure only where the public URL is https
        - G204 # stdio connectors are commands that the manifest names
        - G304 # the manifest and the data folder are paths that the operator names
        # Taint analysis cannot see the guarded client, the templates' escaping or the redirect check.
        - G702
        - G703
        - G704
        - G705
        - G706
        - G710
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: "_test\\.go$|^conformance/|^server/gateway/gatewaytest/|^internal/testenv/", linters: [gosec]}
      # Clients and servers still use roots, sampling and logging, so a gateway relays them.
      - {text: "SA1019: .*SEP-2577", linters: [staticcheck]}

formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines:
      max-len: 140
      tab-len: 4
      reformat-tags: false
      chain-split-dots: false
    goimports:
      local-prefixes: [gatehouse]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

version: "2"
run:
  build-tags: [interop]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nilerr, unconvert]
  settings:
    # docs/architecture.md has the layers. Tests may import any of them.
    depguard:
      rules:
        product:
          list-mode: lax
          files: ["${base-path}/cmd/**", "${base-path}/pipelines/**", "${base-path}/steps/**", "${base-path}/internal/**", "${base-path}/keyproviders/**", "!${base-path}/internal/tests/**", "!**/backendtest/**", "!**/keytest/**", "!$test"]
          deny:
            - {pkg: github.com/tofuseal/tofuseal/fixtures, desc: Only tests import fixtures.}
        steps:
          list-mode: lax
          files: ["${base-path}/steps/**", "!$test"]
          deny:
            - {pkg: github.com/tofuseal/tofuseal/steps/, desc: No step imports another. Move what they share to internal/.}
            - {pkg: github.com/tofuseal/tofuseal/pipelines, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/internal/backends/, desc: A step knows no particular backend.}
            - {pkg: github.com/tofuseal/tofuseal/keyproviders/, desc: A step knows no particular key provider.}
            - {pkg: github.com/tofuseal/tofuseal/internal/effects, desc: A step changes things only through the estate and its states.}
        below-steps:
          list-mode: lax
          files: ["${base-path}/internal/**", "${base-path}/keyproviders/**", "!${base-path}/internal/tests/**", "!$test"]
          deny:
            - {pkg: github.com/tofuseal/tofuseal/steps, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/pipelines, desc: Imports run only downwards.}
        estate:
          list-mode: lax
          files: ["${base-path}/internal/estate/**", "!$test"]
          deny:
            - {pkg: github.com/tofuseal/tofuseal/internal/rekey, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/internal/leftovers, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/internal/notices, desc: Imports run only downwards.}
        below-estate:
          list-mode: lax
          files: ["${base-path}/internal/**", "${base-path}/keyproviders/**", "!${base-path}/internal/{tests,estate,rekey,leftovers,notices}/**", "!$test"]
          deny:
            - {pkg: github.com/tofuseal/tofuseal/internal/estate, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/internal/rekey, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/internal/leftovers, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/internal/notices, desc: Imports run only downwards.}
            - {pkg: github.com/tofuseal/tofuseal/internal/state$, desc: Imports run only downwards.}
        stores-and-keys:
          list-mode: lax
          files: ["${base-path}/internal/backends/**", "${base-path}/keyproviders/**", "!**/backendtest/**", "!**/keytest/**", "!$test"]
          deny:
            - {pkg: github.com/tofuseal/tofuseal/internal/encryption, desc: A store or a key service knows nothing about states and their encryption.}
            - {pkg: github.com/tofuseal/tofuseal/internal/stack, desc: Imports run only downwards.}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

version: "2"
run:
  build-tags: [kafka]
linters:
  enable: [depguard, errorlint, gocritic, lll, misspell, noctx, nolintlint, revive, unconvert, unparam]
  settings:
    lll:
      line-length: 160
      tab-width: 4
    # The layers of docs/architecture.md. Each rule lists the project's packages that its files may import.
    depguard:
      rules:
        ops:
          list-mode: lax
          files: ["**/ops/**", "!$test"]
          deny:
            - {pkg: kops/, desc: ops is the lowest layer}
          allow: [kops/ops$, kops/ops/kafka/security$]
        plans:
          list-mode: lax
          files: ["**/plans/**", "!$test"]
          deny:
            - {pkg: kops/, desc: "plans are worked out from snapshots, with no cluster and no run"}
          allow: [kops/ops$, kops/plans]
        engine:
          list-mode: lax
          files: ["**/runbooks/engine/**"]
          deny:
            - {pkg: kops/, desc: the engine knows no procedure and no adapter}
            - {pkg: os, desc: "the engine writes through its Journal, and nowhere else"}
          allow: [kops/ops$, kops/plans$]
        procedures:
          list-mode: lax
          files: ["**/runbooks/groups/**", "**/runbooks/nodes/**", "**/runbooks/replicas/**", "**/runbooks/settings/**", "**/runbooks/topics/**", "!$test"]
          deny:
            - {pkg: kops/, desc: a procedure decides from a snapshot and its own history}
            - {pkg: os, desc: a procedure acts through the engine}
          allow: [kops/ops$, kops/plans, kops/runbooks/engine$, kops/runbooks/replicas$]
        journal:
          list-mode: lax
          files: ["**/runbooks/journal/**", "!$test"]
          deny:
            - {pkg: kops/, desc: the journal knows no procedure}
          allow: [kops/ops$, kops/plans$, kops/runbooks/engine$]
        adapters:
          files: ["**/runbooks/**", "**/cmd/kops/internal/view/**", "!$test"]
          deny:
            - {pkg: kops/ops/, desc: only the command line chooses an adapter}
        views:
          files: ["**/cmd/kops/internal/view/**", "!$test"]
          deny:
            - {pkg: os, desc: a view does no I/O}
            - {pkg: net, desc: a view does no I/O}
            - {pkg: context, desc: a view does not read the cluster}
            - {pkg: kops/cmd/kops/internal/target, desc: a view does not read the cluster}
        client:
          files: ["!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go/pkg/kgo, desc: the client is kafka-go}
    errcheck:
      exclude-functions:
        # Closing what was only read, and removing scratch files, can lose nothing.
        - (*os.File).Close
        - (*github.com/gofrs/flock.Flock).Close
        - os.RemoveAll
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]

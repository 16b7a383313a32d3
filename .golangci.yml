version: "2"
run:
  build-tags: [kafka]
linters:
  enable: [errorlint, gocritic, misspell, noctx, nolintlint, revive, unconvert, unparam]
  settings:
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

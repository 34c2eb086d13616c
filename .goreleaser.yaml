version: 2
project_name: orch

before:
  hooks:
    - go run ./packaging build

builds:
  - main: ./cmd/orch
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X orch/internal/api.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files:
      - README.md
      - CHANGELOG.md
      - deploy
      - docs
      - schema
      - {src: build/man/*, dst: man, strip_parent: true}
      - {src: build/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The orch maintainers
    description: Run a team of coding agents on a git repository, and land only what passes
    section: devel
    dependencies: ["git (>= 1:2.38)"]
    contents:
      - {src: build/man/*, dst: /usr/share/man/man1/}
      - {src: build/completions/orch.bash, dst: /usr/share/bash-completion/completions/orch}
      - {src: build/completions/_orch, dst: /usr/share/zsh/vendor-completions/_orch}
      - {src: build/completions/orch.fish, dst: /usr/share/fish/vendor_completions.d/orch.fish}
      - {src: README.md, dst: /usr/share/doc/orch/README.md}
      - {src: CHANGELOG.md, dst: /usr/share/doc/orch/CHANGELOG.md}
      - {src: docs/*, dst: /usr/share/doc/orch/docs/}

checksum:
  name_template: checksums.txt

release:
  draft: true

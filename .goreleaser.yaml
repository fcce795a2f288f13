# Run by `make dist`, which sets the variables.
version: 2
project_name: cordon

snapshot:
  version_template: "{{ .Env.CORDON_NUMBER }}"

before:
  hooks:
    - go run -tags manual -ldflags "-X cordon/internal/version.number={{ .Env.CORDON_VERSION }}" ./cmd/cordon .manual
    - sh -c "gzip -9n .manual/man/*.1"

builds:
  - &program
    id: cordon
    binary: cordon
    main: ./cmd/cordon
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X cordon/internal/version.number={{ .Env.CORDON_VERSION }}"]
    mod_timestamp: "{{ .Env.SOURCE_DATE_EPOCH }}"
  - {<<: *program, id: cordon-guest, binary: cordon-guest, main: ./cmd/cordon-guest}
  - {<<: *program, id: cordon-mcp, binary: cordon-mcp, main: ./cmd/cordon-mcp}
  - {<<: *program, id: cordon-netd, binary: cordon-netd, main: ./cmd/cordon-netd, goos: [linux]}

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    allow_different_binary_count: true
    builds_info: {owner: root, group: root, mode: 0755, mtime: "{{ .Env.CORDON_DATE }}"}
    files:
      - src: README.md
        info: &text {owner: root, group: root, mode: 0644, mtime: "{{ .Env.CORDON_DATE }}"}
      - {src: CHANGELOG.md, info: *text}
      - {src: docs/*.md, info: *text}
      - {src: .manual/man/*, dst: man, strip_parent: true, info: *text}
      - {src: .manual/completions/*, dst: completions, strip_parent: true, info: *text}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The cordon project <cordon@localhost>
    description: Run Claude Code with its permission prompts off, in a sandbox
    section: devel
    priority: optional
    bindir: /usr/lib/cordon
    mtime: "{{ .Env.CORDON_DATE }}"
    scripts:
      postinstall: packaging/postinst
      preremove: packaging/prerm
      postremove: packaging/postrm
    contents:
      - {src: /usr/lib/cordon/cordon, dst: /usr/bin/cordon, type: symlink}
      - src: .manual/man/*
        dst: /usr/share/man/man1/
        file_info: &packaged {mode: 0644, mtime: "{{ .Env.CORDON_DATE }}"}
      - {src: docs/*.md, dst: /usr/share/doc/cordon/, file_info: *packaged}
      - {src: .manual/completions/cordon.bash, dst: /usr/share/bash-completion/completions/cordon, file_info: *packaged}
      - {src: .manual/completions/_cordon, dst: /usr/share/zsh/vendor-completions/_cordon, file_info: *packaged}
      - {src: .manual/completions/cordon.fish, dst: /usr/share/fish/vendor_completions.d/cordon.fish, file_info: *packaged}

checksum:
  name_template: checksums.txt

changelog:
  disable: true

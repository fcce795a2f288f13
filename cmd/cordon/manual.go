//go:build manual

package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"cordon/internal/version"
)

// With this tag the program writes its man pages and completions into a folder
// instead, for a release. The tag keeps the Markdown renderer out of cordon.
func init() {
	root := rootCommand()
	root.DisableAutoGenTag = true
	man, dir := filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	scripts := completions(root).Signed()
	if err := errors.Join(
		os.RemoveAll(man), os.MkdirAll(man, 0o755), os.MkdirAll(dir, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "cordon " + version.String(), Manual: "cordon manual"}, man),
		os.WriteFile(filepath.Join(dir, "cordon.bash"), []byte(scripts.Bash), 0o644),
		os.WriteFile(filepath.Join(dir, "_cordon"), []byte(scripts.Zsh), 0o644),
		os.WriteFile(filepath.Join(dir, "cordon.fish"), []byte(scripts.Fish), 0o644),
	); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// Package survey reads what a project says that it needs. All of it is the
// repository's word, so it is only ever offered to the user.
package survey

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/project"
)

// Found is a value, and the file or name under which it was found.
type Found[T comparable] struct {
	Value T
	Where string
}

func add[T comparable](list []Found[T], value T, where string) []Found[T] {
	const most = 20
	if len(list) == most || slices.ContainsFunc(list, func(f Found[T]) bool { return f.Value == value }) {
		return list
	}
	return append(list, Found[T]{value, where})
}

func read(dir, name string) string {
	data, _ := host.ReadIn(dir, name, 1<<20) // what cannot be read offers nothing
	return strings.TrimPrefix(string(data), "\uFEFF")
}

// Remotes returns the URLs of the repository's remotes and submodules.
func Remotes(root string) (urls []Found[string]) {
	repo := project.Repo(root)
	if repo == nil {
		return nil
	}
	config := repo.Config()
	config.Parse(read(root, ".gitmodules"), nil)
	for _, key := range [][2]string{{"remote", "url"}, {"remote", "pushurl"}, {"submodule", "url"}} {
		for name, url := range config.Each(key[0], key[1]) {
			urls = add(urls, config.Rewrite(url, false), key[0]+" "+name)
		}
	}
	return urls
}

func manifests() []string {
	return []string{
		"go.work", "go.mod", "package.json", "pnpm-workspace.yaml", "Cargo.toml", "pyproject.toml", "requirements.txt", "Gemfile", "mix.exs",
		"settings.gradle", "settings.gradle.kts", "pom.xml", "composer.json", "pubspec.yaml", "Package.swift",
	}
}

// HasManifest reports whether the project is built with a package manager.
func HasManifest(root string) bool {
	return slices.ContainsFunc(manifests(), func(name string) bool {
		_, err := os.Lstat(filepath.Join(root, name))
		return err == nil
	})
}

// Siblings returns the paths outside the project that its manifests name. They
// are written in a dozen languages, and all start such a path with "../".
func Siblings(root string) (paths []Found[string]) {
	for _, name := range manifests() {
		for word := range strings.FieldsFuncSeq(read(root, name), func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`,:=()[]{}<>*", r) }) {
			if path := filepath.Join(root, word); strings.HasPrefix(word, "../") && !policy.Within(path, root) && !policy.Within(root, path) {
				paths = add(paths, path, name)
			}
		}
	}
	return paths
}

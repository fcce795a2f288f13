package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// The look at a project is bounded, so that a launch does not slow down with its size.
const (
	maxFolders = 48
	maxNames   = 256
)

// Usage says which of the host's package caches a project can use.
type Usage struct {
	Root      string
	Caches    []Cache
	PnpmStore string // where pnpm inside keeps its store; "" leaves that to pnpm

	found map[string][]string // the folders that hold each name
}

// survey lists the project's top, the working folder, and the folders directly in the top.
func survey(root, working string) map[string][]string {
	found := map[string][]string{}
	folders := slices.Compact([]string{root, working})
	for i := 0; i < len(folders); i++ {
		dir, err := os.OpenFile(folders[i], os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		limit := maxNames
		if i == 0 {
			limit *= 16
		}
		entries, _ := dir.ReadDir(limit) // what cannot be listed holds no build
		dir.Close()
		for _, entry := range entries {
			name := entry.Name()
			found[name] = append(found[name], folders[i])
			if i == 0 && entry.IsDir() && name[0] != '.' && name != "node_modules" && len(folders) < maxFolders {
				if path := filepath.Join(root, name); path != working {
					folders = append(folders, path)
				}
			}
		}
	}
	return found
}

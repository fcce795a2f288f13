package toolchain

import "os"

// cloneTree stands in for APFS's clones where a macOS launch runs on Linux.
func cloneTree(from, to string) error { return os.CopyFS(to, os.DirFS(from)) }

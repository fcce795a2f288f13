package snapshot

import "strings"

// role says how undo treats an entry.
type role uint8

const (
	work    role = iota // made as it was
	ignored             // put back, but never removed

	gitFolder // the top of one; removed whole if the snapshot has none there
	gitNest   // holds git folders: modules and worktrees
	gitState  // refs, index, a rebase in progress: made as it was
	history   // put back, but never removed
	setting   // what cordon protects or reviews: put back only if missing
)

func (r role) ofGit() bool { return r >= gitFolder }

// roleIn gives the role of an entry by that of its folder.
func roleIn(parent role, name string, k kind) role {
	switch {
	case !parent.ofGit() && name == ".git" && k == folder:
		return gitFolder
	case !parent.ofGit():
		return work
	case parent == gitNest && k != folder:
		return gitState
	case parent != gitFolder:
		return parent // a folder in a gitNest becomes a gitFolder once it is seen to have a HEAD
	}
	switch name {
	case "objects", "lfs":
		return history
	case "config", "config.worktree", "commondir", "hooks":
		return setting
	case "modules", "worktrees":
		return gitNest
	}
	return gitState
}

// passing reports a file that belongs to a git command in progress. Put back, it would block git.
func passing(r role, name string, k kind) bool {
	if r == history {
		return strings.HasPrefix(name, "tmp") || strings.HasPrefix(name, ".tmp") || strings.HasSuffix(name, ".lock")
	}
	return r.ofGit() && (k == special && strings.HasSuffix(name, ".ipc") || k == file && (strings.HasSuffix(name, ".lock") || name == "gc.pid"))
}

// rank orders files for when not all of them fit.
type rank uint8

const (
	gitFirst rank = iota
	uncommitted
	thenHistory
	committed // which history can give back
	ignoredLast
)

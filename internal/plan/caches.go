package plan

// Caches lets a launch use what the user's tools have downloaded, and add to
// it, without changing the host's folders.
type Caches struct {
	Store string // the host folder that keeps the additions; one launch uses it at a time
	List  []Cache
}

// Cache shows a host folder at Target, with the additions on top.
type Cache struct {
	Name   string // its folder in the store
	Source string // "" while the host has none
	Target string
}

// CacheParts is where the parts of each cache are put while the root is built.
// A cache's additions are in own/NAME, and the host's folder is host/NAME.
const CacheParts = "/.caches"

package review

import "strings"

// Runs says why the host may run what is at a path, by its name alone, or
// returns "". It is for changes that no review will see.
func Runs(path string) (why string) {
	path = "/" + strings.ToLower(path) + "/"
	if strings.Contains(path, ".git/") || strings.Contains(path, "/.husky/") || strings.Contains(path, "/.githooks/") {
		return "git runs hooks and programs that are named there"
	}
	for _, p := range workTreePlaces() {
		if strings.Contains(path, "/"+strings.ToLower(p.name)+"/") {
			return p.why
		}
	}
	return ""
}

package policy

// These rules come from the administrator's [require] table, and are no grants of their own.
const (
	// Engine names the one engine that launches on Linux may use.
	Engine Kind = "engine"
	// Build names a group of the client's builds. If there is any such rule, no other build starts.
	Build Kind = "build"
)

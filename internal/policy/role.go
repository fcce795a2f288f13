package policy

// Role rules come from a file's [roles] tables, and are no grants of their own.
const Role Kind = "role"

// RoleTerms are what a role may do through the broker.
type RoleTerms struct{}

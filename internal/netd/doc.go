// Package netd is the root service of the cgroup engine. It takes grants, never
// rules; knows each caller by its credentials; checks every value again; and
// can only restrict a caller's own child. A launch stays confined whether or
// not the service is running.
package netd

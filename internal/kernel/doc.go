// Package kernel holds the bare system calls that the supervisor and the guest
// both need.
package kernel

// Package linuxnet puts a rendered ruleset into the Linux kernel over netlink,
// in one transaction, and reads back what the kernel refused. It touches no
// table but cordon's own, and never runs the nft program.
package linuxnet

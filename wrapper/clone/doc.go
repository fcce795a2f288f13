// Package clone starts the guest in new namespaces. That takes the kernel longer
// than the rest of cordon takes to initialise, so it begins first, on a guess.
// Packages initialise as soon as their imports have, so this one has next to none.
package clone

// GuestName is the program that runs inside. It is installed beside cordon.
const GuestName = "cordon-guest"

// Package snapshot saves a project outside the sandbox, and puts it back.
//
// A snapshot is a copy of files, those of the git folder included. It runs no
// git and shares no inode with the project, so nothing that an agent writes can
// change it. In the project no link is ever followed, and only regular files
// are read. Undo first saves what is there; what it could not save it leaves
// alone, or renames if it is in the way. docs/undo.md gives the rules.
package snapshot

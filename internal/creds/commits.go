package creds

// Commits is the target of a key that signs for git.
const Commits = "git commits and tags"
